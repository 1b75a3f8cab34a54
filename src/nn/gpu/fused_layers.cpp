#include "nn/gpu/fused_layers.h"

#include <ATen/ops/_addmm_activation.h>
#include <ATen/ops/addmm.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/scaled_dot_product_attention.h>

namespace pga::gpu {
namespace {

using nn::ConvNextBlock;
using nn::Convolution;
using nn::LayerNorm;
using nn::TorchStep;

at::Tensor upload_weights(const at::Tensor& weights, const Gpu& gpu,
                          at::ScalarType type = at::kFloat) {
  return weights.to(at::TensorOptions(gpu.get_device()).dtype(type), false, true,
                    at::MemoryFormat::Contiguous);
}

// Returns the right operand of a GEMM whose left has one im2col patch in each row.
at::Tensor upload_gemm_weights(const Convolution& layer, const Gpu& gpu, at::ScalarType type) {
  return upload_weights(layer.weight.permute({0, 2, 3, 1}), gpu, type).flatten(1).t();
}

template <typename Value>
ChannelPair<Value>* get_channel_pairs(const at::Tensor& tensor) {
  return tensor.defined() ? static_cast<ChannelPair<Value>*>(tensor.data_ptr()) : nullptr;
}

// A layer norm, optionally fused with a block's depthwise convolution and residual bias.
class FusedNorm {
 public:
  FusedNorm(const LayerNorm& norm, const Gpu& gpu, const at::Tensor& residual_bias = {},
            const Convolution& depthwise = {})
      : gpu_(&gpu),
        weight_(upload_weights(norm.weight, gpu)),
        bias_(upload_weights(norm.bias, gpu)) {
    if (residual_bias.defined()) residual_bias_ = upload_weights(residual_bias, gpu);
    if (!depthwise.weight.defined()) return;
    filter_ = upload_weights(depthwise.weight.permute({2, 3, 1, 0}), gpu);
    filter_bias_ = upload_weights(depthwise.bias, gpu);
  }

  at::Tensor operator()(const at::Tensor& x, const at::Tensor& residual = {}) const {
    at::Tensor output = at::empty_like(x);
    gpu_->launch(select_kernel(x, output, residual));
    return output;
  }

 private:
  // The widths of the built-in ConvNeXt and transformers have specializations.
  AnyKernel select_kernel(const at::Tensor& x, const at::Tensor& output,
                          const at::Tensor& residual) const {
    if (x.scalar_type() != at::kHalf) return make_kernel<float>(x, output, residual);
    switch (x.size(3) / 2) {
      case 48:
        return make_kernel<c10::Half, 48>(x, output, residual);
      case 96:
        return make_kernel<c10::Half, 96>(x, output, residual);
      case 192:
        return make_kernel<c10::Half, 192>(x, output, residual);
      case 384:
        return make_kernel<c10::Half, 384>(x, output, residual);
      default:
        return make_kernel<c10::Half>(x, output, residual);
    }
  }

  template <typename Value, int kPairCount = 0>
  AnyKernel make_kernel(const at::Tensor& x, const at::Tensor& output,
                        const at::Tensor& residual) const {
    TORCH_CHECK(x.is_contiguous() && x.size(3) == weight_.numel());
    const auto get_size = [&](int dimension) { return static_cast<int>(x.size(dimension)); };
    return NormKernel<Value, kPairCount>{{get_size(0), get_size(1), get_size(2), get_size(3) / 2},
                                         get_channel_pairs<Value>(x),
                                         get_channel_pairs<float>(weight_),
                                         get_channel_pairs<float>(bias_),
                                         LayerNorm::kEpsilon,
                                         get_channel_pairs<Value>(output),
                                         get_channel_pairs<float>(filter_),
                                         get_channel_pairs<float>(filter_bias_),
                                         get_channel_pairs<float>(residual_bias_),
                                         get_channel_pairs<Value>(residual)};
  }

  const Gpu* gpu_;
  at::Tensor weight_;
  at::Tensor bias_;
  at::Tensor filter_;
  at::Tensor filter_bias_;
  at::Tensor residual_bias_;
};

// Applies a block's `expand` and what follows it to normalized rows, of which each image has an
// equal number.
using Expansion = at::Tensor (*)(const at::Tensor& rows, const at::Tensor& weights,
                                 const at::Tensor& bias, int64_t image_count);

at::Tensor expand_with_gelu(const at::Tensor& rows, const at::Tensor& weights,
                            const at::Tensor& bias, int64_t /*image_count*/) {
  // cuBLAS approximates the GELU with tanh, which is accurate enough only for float16.
  return rows.scalar_type() == at::kHalf ? at::_addmm_activation(bias, rows, weights, 1, 1, true)
                                         : at::gelu(at::addmm(bias, rows, weights));
}

// The fused attention kernels read queries, keys and values from the matmul's output in place.
at::Tensor expand_with_attention(const at::Tensor& rows, const at::Tensor& weights,
                                 const at::Tensor& bias, int64_t image_count) {
  const at::Tensor qkv =
      at::addmm(bias, rows, weights)
          .view({image_count, -1, 3, rows.size(1) / nn::kHeadDimension, nn::kHeadDimension})
          .permute({2, 0, 3, 1, 4});
  return at::scaled_dot_product_attention(qkv[0], qkv[1], qkv[2])
      .transpose(1, 2)
      .reshape(rows.sizes());
}

// x + project(expansion(norm(x))). The norm's kernel also writes x + project's bias, so that the
// last matmul accumulates in place and no kernel is elementwise.
TorchStep fuse_block(const auto& block, Expansion expansion, const Gpu& gpu, at::ScalarType type,
                     const Convolution& depthwise = {}) {
  return [norm = FusedNorm(block.norm, gpu, block.project.bias, depthwise), expansion,
          expand = upload_gemm_weights(block.expand, gpu, type),
          bias = upload_weights(block.expand.bias, gpu, type),
          project = upload_gemm_weights(block.project, gpu, type)](const at::Tensor& x) {
    at::Tensor result = at::empty_like(x);
    const at::Tensor rows = norm(x, result).flatten(0, 2);
    result.view(rows.sizes()).addmm_(expansion(rows, expand, bias, x.size(0)), project);
    return result;
  };
}

// Null unless the layer is a Block whose norm the kernel supports.
template <typename Block>
const Block* find_fusible(const nn::Layer& layer) {
  const auto* block = std::get_if<Block>(&layer);
  return block != nullptr && NormShape::supports_channels(block->norm.bias.numel()) ? block
                                                                                    : nullptr;
}

// Returns [image, row, column, side * side * channels]: the non-overlapping patches of x.
at::Tensor extract_patches(const at::Tensor& x, int64_t side) {
  const int64_t row_count = x.size(1) / side;
  const int64_t column_count = x.size(2) / side;
  at::Tensor lines = x.slice(1, 0, row_count * side)
                         .slice(2, 0, column_count * side)
                         .contiguous()
                         .view({x.size(0), row_count, side, column_count, -1});
  // A strided copy computes an address for each element, so wider elements are copied faster.
  if (lines.size(4) * lines.element_size() % sizeof(int64_t) == 0) lines = lines.view(at::kLong);
  return lines.transpose(2, 3).flatten(3).view(x.scalar_type());
}

// A convolution whose patches do not overlap is a single GEMM, which needs no cuDNN.
TorchStep make_patchify_step(const Convolution& layer, const Gpu& gpu, at::ScalarType type) {
  return [side = layer.stride, weights = upload_gemm_weights(layer, gpu, type),
          bias = upload_weights(layer.bias, gpu, type)](const at::Tensor& x) {
    const at::Tensor patches = extract_patches(x, side);
    return at::addmm(bias, patches.flatten(0, 2), weights)
        .view({x.size(0), patches.size(1), patches.size(2), -1});
  };
}

}  // namespace

TorchStep make_fused_step(const nn::Layer& layer, const Gpu& gpu, at::ScalarType type) {
  if (const auto* block = find_fusible<ConvNextBlock>(layer);
      block != nullptr && block->depthwise.weight.size(2) == NormShape::kKernelSize) {
    return fuse_block(*block, expand_with_gelu, gpu, type, block->depthwise);
  }
  if (const auto* block = find_fusible<nn::FeedForward>(layer)) {
    return fuse_block(*block, expand_with_gelu, gpu, type);
  }
  if (const auto* block = find_fusible<nn::Attention>(layer)) {
    return fuse_block(*block, expand_with_attention, gpu, type);
  }
  if (const auto* norm = std::get_if<LayerNorm>(&layer);
      norm != nullptr && NormShape::supports_channels(norm->bias.numel())) {
    return FusedNorm(*norm, gpu);
  }
  if (const auto* convolution = std::get_if<Convolution>(&layer);
      convolution != nullptr && convolution->stride == convolution->weight.size(2) &&
      convolution->padding == 0 && convolution->activation == nn::Activation::kNone) {
    return make_patchify_step(*convolution, gpu, type);
  }
  return make_torch_step(layer, at::TensorOptions(gpu.get_device()).dtype(type));
}

}  // namespace pga::gpu
