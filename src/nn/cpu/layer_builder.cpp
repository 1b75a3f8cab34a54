#include "nn/cpu/layer_builder.h"

#include "common/error.h"
#include "common/text.h"
#include "nn/cpu/kernels/layer_kernels.h"

namespace pga::nn {

std::vector<float> copy_to_vector(const at::Tensor& tensor) {
  const at::Tensor contiguous = tensor.contiguous();
  const auto* const data = contiguous.const_data_ptr<float>();
  return {data, data + contiguous.numel()};
}

LayerNormFunction make_layer_norm(const LayerNorm& layer) {
  return [weight = copy_to_vector(layer.weight), bias = copy_to_vector(layer.bias)](float* pixels,
                                                                                    int count) {
    apply_layer_norm(pixels, count, static_cast<int>(bias.size()), weight.data(), bias.data(),
                     LayerNorm::kEpsilon);
  };
}

std::shared_ptr<Gemm> GemmChain::append(const Convolution& layer, int rows) {
  const at::Tensor matrix = layer.weight.permute({0, 2, 3, 1}).flatten(1).contiguous();
  const GemmShape shape{rows, static_cast<int>(matrix.size(1)), static_cast<int>(matrix.size(0))};
  if (shape.outputs % kChannelMultiple != 0) {
    throw Error(
        sqlstate::kFeatureNotSupported,
        format_text("the backbone has a layer of {} channels, which is not a multiple of {}",
                    shape.outputs, kChannelMultiple));
  }
  auto gemm = std::make_shared<Gemm>(shape, matrix.const_data_ptr<float>(),
                                     copy_to_vector(layer.bias), layer.activation, config_);
  if (last_) last_->set_next(*gemm);
  return last_ = gemm;
}

}  // namespace pga::nn
