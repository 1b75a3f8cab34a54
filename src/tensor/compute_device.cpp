#include "tensor/compute_device.h"

#include <ATen/Parallel.h>
#include <ATen/ops/zeros.h>
#include <c10/core/InferenceMode.h>
#include <omp.h>

#include <bit>
#include <dnnl.hpp>
#include <unordered_map>
#include <utility>

#include "tensor/parallel.h"

namespace pga {
namespace {

// A block's weights, gradients and moments stay in cache throughout an optimizer step.
constexpr int64_t kMaxUnitsPerBlock = 96;
// The floats in the widest SIMD vector. Blocks start at multiples of it, so only the last block
// has a partial vector.
constexpr int64_t kBlockAlignment = 16;

// LibTorch and oneDNN would otherwise split reductions according to the thread count.
void disable_operator_threads() {
  at::internal::lazy_init_num_threads();  // If it ran later, it would undo the next line.
  omp_set_num_threads(1);
}

}  // namespace

void for_each_block(size_t block_count, const std::function<void(size_t)>& body) {
  parallel_for(static_cast<int>(block_count), [&](int block) {
    disable_operator_threads();
    const c10::InferenceMode inference_mode;
    body(block);
  });
}

// LibTorch's matmul calls MKL, which is slow on AMD processors.
PreparedMatmul prepare_onednn_matmul(const at::Tensor& left, const at::Tensor& right,
                                     const at::Tensor& result, float alpha, float beta) {
  using dnnl::memory;
  static const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  const auto wrap_as_memory = [](const at::Tensor& tensor) {
    return memory({tensor.sizes().vec(), memory::data_type::f32, tensor.strides().vec()}, engine,
                  tensor.data_ptr());
  };
  std::unordered_map<int, memory> arguments{{DNNL_ARG_SRC, wrap_as_memory(left)},
                                            {DNNL_ARG_WEIGHTS, wrap_as_memory(right)},
                                            {DNNL_ARG_DST, wrap_as_memory(result)}};

  dnnl::post_ops post_ops;
  if (alpha != 1) post_ops.append_eltwise(dnnl::algorithm::eltwise_linear, alpha, 0);
  if (beta != 0) post_ops.append_sum(beta);
  dnnl::primitive_attr attributes;
  attributes.set_post_ops(post_ops);
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);  // Lets any thread run it.
  const dnnl::matmul::primitive_desc descriptor(engine, arguments[DNNL_ARG_SRC].get_desc(),
                                                arguments[DNNL_ARG_WEIGHTS].get_desc(),
                                                arguments[DNNL_ARG_DST].get_desc(), attributes);
  arguments[DNNL_ARG_SCRATCHPAD] = memory(descriptor.scratchpad_desc(), engine);
  return
      [primitive = dnnl::matmul(descriptor), stream = dnnl::stream(engine), arguments]() mutable {
        primitive.execute(stream, arguments);
        stream.wait();
      };
}

at::Tensor run_onednn_matmul(const at::Tensor& left, const at::Tensor& right) {
  at::Tensor result = left.new_empty({left.size(0), right.size(1)});
  prepare_onednn_matmul(left, right, result)();
  return result;
}

void MirroredMatrix::upload() const {
  if (has_device_copy()) tensor.copy_(wrap_as_tensor(host));
}

void MirroredMatrix::download() {
  if (has_device_copy()) wrap_as_tensor(host).copy_(tensor);
}

ComputeDevice::ComputeDevice(TorchDevice device) : device_(device) {
  disable_operator_threads();
}

at::Tensor ComputeDevice::allocate_zeros(int64_t row_count, int64_t column_count) const {
  return at::zeros({row_count, column_count}, device_.value_or(at::kCPU));
}

MirroredMatrix ComputeDevice::mirror_matrix(Matrix host) const {
  at::Tensor tensor = wrap_as_tensor(host);
  if (device_) tensor = tensor.to(*device_, at::kFloat, /*non_blocking=*/false, /*copy=*/true);
  return {std::move(host), std::move(tensor)};
}

std::vector<ComputeDevice::UnitRange> ComputeDevice::split_into_blocks(int64_t unit_count) const {
  if (device_) return {{0, unit_count}};
  // A power of two, as most core counts are.
  const auto block_count = static_cast<int64_t>(
      std::bit_ceil<uint64_t>((unit_count + kMaxUnitsPerBlock - 1) / kMaxUnitsPerBlock));
  const auto get_offset = [&](int64_t block) {
    if (block == block_count) return unit_count;
    return (unit_count * block / block_count + kBlockAlignment / 2) / kBlockAlignment *
           kBlockAlignment;
  };
  std::vector<UnitRange> blocks;
  blocks.reserve(block_count);
  for (int64_t block = 0; block < block_count; ++block) {
    blocks.push_back({get_offset(block), get_offset(block + 1) - get_offset(block)});
  }
  return blocks;
}

PreparedMatmul ComputeDevice::prepare_matmul(const at::Tensor& left, const at::Tensor& right,
                                             const at::Tensor& result) const {
  if (!device_) return prepare_onednn_matmul(left, right, result);
  return [=] { result.addmm_(left, right, /*beta=*/0); };
}

}  // namespace pga
