#include "nn/cpu/gemm/gemm.h"

#include <algorithm>

#include "nn/cpu/gemm/quantized_weights.h"
#include "tensor/parallel.h"

namespace pga::nn {
namespace {

// Inlined, because GCC may eliminate a call to a function that only prefetches.
[[gnu::always_inline]] inline void prefetch_strip(const float* strip, int rows, int columns,
                                                  ptrdiff_t stride) {
  for (int row = 0; row < rows; ++row) {
    for (int c = 0; c < columns; c += kChannelMultiple)
      __builtin_prefetch(strip + row * stride + c);
  }
}

}  // namespace

Gemm::Gemm(GemmShape shape, const float* weights, std::vector<float> bias, Activation activation,
           GemmConfig config)
    : shape_(shape),
      block_shape_{shape.rows, get_block_width(shape.inputs), get_block_width(shape.outputs)},
      config_(config),
      activation_(activation),
      bias_(std::move(bias)),
      zero_bias_(block_shape_.outputs),
      blocks_(count_input_blocks() * count_output_blocks()) {
  if (config.microkernel == MicrokernelType::kDotProduct) block_shape_.rows = kStripRows;
  parallel_for(static_cast<int>(blocks_.size()), [&](int i) {
    blocks_[i] =
        pack_block(weights + i / count_input_blocks() * block_shape_.outputs * shape.inputs +
                   i % count_input_blocks() * block_shape_.inputs);
  });
}

Gemm::WeightBlock Gemm::pack_block(const float* weights) const {
  const bool uses_dot = config_.microkernel == MicrokernelType::kDotProduct;
  if (config_.precision == Precision::kInt8) {
    const bool uses_int16 = config_.microkernel == MicrokernelType::kInt16Accumulation;
    QuantizedWeights quantized(block_shape_, weights, shape_.inputs, uses_int16);
    return {uses_dot     ? make_dot_microkernel(block_shape_, quantized.values.data())
            : uses_int16 ? make_int16_microkernel(block_shape_, quantized.values.data())
                         : make_onednn_microkernel(block_shape_, quantized.values.data()),
            std::move(quantized.scales), std::move(quantized.sums)};
  }
  const GemmShape padded_shape{block_shape_.rows,
                               GemmInput::get_padded_width(block_shape_.inputs, config_.precision),
                               block_shape_.outputs};
  std::vector<float> padded(padded_shape.outputs * padded_shape.inputs);
  for (int output = 0; output < padded_shape.outputs; ++output, weights += shape_.inputs) {
    std::copy_n(weights, block_shape_.inputs, &padded[output * padded_shape.inputs]);
  }
  return {uses_dot ? make_dot_microkernel(padded_shape, padded.data())
                   : make_onednn_microkernel(padded_shape, padded.data(), config_.precision)};
}

// While `block` multiplies a fraction of the rows, it prefetches that fraction of the next block.
std::span<const int8_t> Gemm::get_prefetch_range(size_t block, int first_row, int end_row,
                                                 int rows) const {
  const bool is_last = block + 1 == blocks_.size();
  if (is_last && next_ == nullptr) return {};
  const auto weights =
      (is_last ? next_->blocks_.front() : blocks_[block + 1]).microkernel->get_packed_weights();
  const size_t bytes_per_row = weights.size() / rows;
  return weights.subspan(first_row * bytes_per_row, (end_row - first_row) * bytes_per_row);
}

// Each input block has its own quantization, so the blocks accumulate as floats, in `output`.
void Gemm::compute_output_block(const GemmInput& input, int output_block, const float* residual,
                                float* output, ptrdiff_t stride, GemmInput* next_input) const {
  const int rows = input.get_row_count();
  // A large feature map is not in cache, unlike the output tile of a block with its own residual.
  const bool prefetches_output =
      next_input == nullptr && (residual == nullptr || residual == output);
  thread_local AlignedBuffer<float> sum_buffer;
  float* const sums = sum_buffer.reserve(block_shape_.rows * block_shape_.outputs);
  for (int i = 0; i < count_input_blocks(); ++i, residual = output) {
    const size_t index = output_block * count_input_blocks() + i;
    const WeightBlock& block = blocks_[index];
    const bool is_last = i + 1 == count_input_blocks();
    // One strip at a time, which stays in the L1 cache until it is quantized for the next GEMM.
    for (int row = 0, count = 0; row < rows; row += count) {
      const int row_in_block = row % block_shape_.rows;
      count = std::min({kStripRows, block_shape_.rows - row_in_block, rows - row});
      if (i == 0 && prefetches_output)
        prefetch_strip(output + row * stride, count, block_shape_.outputs, stride);
      if (row_in_block == 0) {
        block.microkernel->multiply(
            input.get_values(i, row), sums,
            get_prefetch_range(index, row, std::min(row + block_shape_.rows, rows), rows));
      }
      const bool writes_next_input = is_last && next_input != nullptr;
      float* const strip = sums + row_in_block * block_shape_.outputs;
      const Epilogue epilogue{
          .rows = count,
          .columns = block_shape_.outputs,
          .sums = strip,
          .input_quantization = input.get_quantization(i, row),
          .weight_scales = block.scales.data(),
          .weight_sums = block.sums.data(),
          .bias = is_last ? &bias_[output_block * block_shape_.outputs] : zero_bias_.data(),
          .residual = residual == nullptr ? nullptr : residual + row * stride,
          .output = writes_next_input ? strip : output + row * stride,
          .stride = stride,
          .activation = is_last ? activation_ : Activation::kNone};
      apply_epilogue(epilogue);
      if (writes_next_input) next_input->set_block(output_block, row, count, strip, stride);
    }
  }
}

void Gemm::run(const GemmInput& input, const float* residual, float* output) const {
  parallel_for(count_output_blocks(), [&](int block) {
    const int column = block * block_shape_.outputs;
    compute_output_block(input, block, residual == nullptr ? nullptr : residual + column,
                         output + column, shape_.outputs, nullptr);
  });
}

void Gemm::run(const GemmInput& input, GemmInput& next_input) const {
  parallel_for(count_output_blocks(), [&](int block) {
    thread_local AlignedBuffer<float> partial_sums;
    compute_output_block(input, block, nullptr,
                         partial_sums.reserve(input.get_row_count() * block_shape_.outputs),
                         block_shape_.outputs, &next_input);
  });
}

}  // namespace pga::nn
