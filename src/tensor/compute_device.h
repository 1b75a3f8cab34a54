#pragma once

// Deterministic execution of LibTorch and oneDNN operators. On the CPU, work is split into blocks
// that depend only on the shapes, and each block runs on one thread, so results do not depend on
// the thread count.

#include <ATen/core/Tensor.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "tensor/matrix.h"
#include "tensor/torch_device.h"
#include "tensor/torch_interop.h"

namespace pga {

// Calls body(0) to body(block_count - 1) in parallel. Operators within a call use only its thread,
// and run in inference mode.
void for_each_block(size_t block_count, const std::function<void(size_t)>& body);

// Runs `body` as a single block, on the calling thread.
inline void run_single_threaded(const std::function<void()>& body) {
  for_each_block(1, [&](size_t) { body(); });
}

// A matmul that is bound to its operands and its result. Call it within for_each_block, any number
// of times.
using PreparedMatmul = std::function<void()>;

// result = alpha * left * right + beta * result, on the CPU. The tensors may be narrowed, and the
// operands transposed.
PreparedMatmul prepare_onednn_matmul(const at::Tensor& left, const at::Tensor& right,
                                     const at::Tensor& result, float alpha = 1, float beta = 0);

// left * right, on the CPU. Call it within for_each_block. The operands may be transposed.
at::Tensor run_onednn_matmul(const at::Tensor& left, const at::Tensor& right);

// A host matrix and its copy on a ComputeDevice. On the blocked CPU path both share their memory.
struct MirroredMatrix {
  Matrix host;
  at::Tensor tensor;

  bool has_device_copy() const { return tensor.data_ptr() != host.get_values().data(); }
  void upload() const;
  void download();
};

// Runs a solver's arithmetic on a LibTorch device, or else on the blocked CPU path.
class ComputeDevice {
 public:
  struct UnitRange {
    int64_t first;
    int64_t count;
  };

  explicit ComputeDevice(TorchDevice device);

  at::Tensor allocate_zeros(int64_t row_count, int64_t column_count) const;
  MirroredMatrix mirror_matrix(Matrix host) const;

  // Splits a layer's output units into blocks. A LibTorch device gets a single block.
  std::vector<UnitRange> split_into_blocks(int64_t unit_count) const;

  // result = left * right. The tensors may be narrowed, and the operands transposed.
  PreparedMatmul prepare_matmul(const at::Tensor& left, const at::Tensor& right,
                                const at::Tensor& result) const;

 private:
  TorchDevice device_;
};

}  // namespace pga
