#pragma once

#include <memory>
#include <vector>

#include "nn/cpu/gemm/gemm_input.h"
#include "nn/cpu/gemm/microkernel.h"

namespace pga::nn {

// activation(input transpose(weights) + bias [+ residual]), for tiles of a fixed number of rows.
// Blocks of outputs run in parallel. The blocking is independent of the thread count, and so is the
// result.
class Gemm {
 public:
  // `weights` is [outputs, inputs], and is copied.
  Gemm(GemmShape shape, const float* weights, std::vector<float> bias, Activation activation,
       GemmConfig config);

  // Several tiles in one input share a single pass over the weights.
  void reshape_input(GemmInput& input, int tile_count = 1) const {
    input.reshape(tile_count * shape_.rows, shape_.inputs, config_.precision);
  }

  // This GEMM prefetches the first weights of `next`, which must outlive it.
  void set_next(const Gemm& next) { next_ = &next; }

  // `residual` may be null, or equal to `output`.
  void run(const GemmInput& input, const float* residual, float* output) const;
  // Writes directly into the input of the next GEMM.
  void run(const GemmInput& input, GemmInput& next_input) const;

 private:
  struct WeightBlock {
    std::unique_ptr<Microkernel> microkernel;
    std::vector<float> scales;  // As in QuantizedWeights; empty for floats.
    std::vector<float> sums;
  };

  WeightBlock pack_block(const float* weights) const;
  int count_input_blocks() const { return shape_.inputs / block_shape_.inputs; }
  int count_output_blocks() const { return shape_.outputs / block_shape_.outputs; }
  std::span<const int8_t> get_prefetch_range(size_t block, int first_row, int end_row,
                                             int rows) const;
  void compute_output_block(const GemmInput& input, int output_block, const float* residual,
                            float* output, ptrdiff_t stride, GemmInput* next_input) const;

  GemmShape shape_;
  GemmShape block_shape_;  // Of one microkernel call.
  GemmConfig config_;
  Activation activation_;
  std::vector<float> bias_;
  std::vector<float> zero_bias_;
  std::vector<WeightBlock> blocks_;  // [output block, input block]
  const Gemm* next_ = nullptr;
};

}  // namespace pga::nn
