#include "nn/cpu/gemm/quantized_weights.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>

#include "nn/cpu/kernels/int16_accumulation_kernels.h"

namespace pga::nn {
namespace {

// Returns the largest absolute sum of the weights of one sign that share an int16 accumulator.
template <typename Weight>
float compute_max_accumulator_weight(std::span<const Weight> row) {
  float largest = 0;
  for (size_t first = 0; first < row.size(); first += kInt16GroupSize) {
    std::array<float, 4> magnitudes{};
    std::array<float, 4> sums{};
    for (size_t quad = first; quad < first + kInt16GroupSize; quad += 4) {
      for (size_t i = 0; i < 4; ++i) {
        magnitudes[i] += std::abs(static_cast<float>(row[quad + i]));
        sums[i] += static_cast<float>(row[quad + i]);
      }
    }
    largest = std::max({largest, magnitudes[0] + magnitudes[1] + std::abs(sums[0] + sums[1]),
                        magnitudes[2] + magnitudes[3] + std::abs(sums[2] + sums[3])});
  }
  return largest / 2;
}

void round_weights(std::span<const float> row, float scale, std::span<int8_t> quantized) {
  const float inverse_scale = 1 / scale;
  const float* const weights = row.data();
  int8_t* const rounded = quantized.data();
#pragma omp simd
  for (size_t i = 0; i < row.size(); ++i) {
    rounded[i] = static_cast<int8_t>(weights[i] * inverse_scale + std::copysign(0.5F, weights[i]));
  }
}

// Returns the scale.
float quantize_weight_row(std::span<const float> row, bool for_int16_accumulation,
                          std::span<int8_t> quantized) {
  float largest = 1e-20F;  // Avoids a division by zero if all weights are 0.
#pragma omp simd reduction(max : largest)
  for (const float* weight = row.data(); weight < row.data() + row.size(); ++weight) {
    largest = std::max(largest, std::abs(*weight));
  }
  float scale = largest / INT8_MAX;
  if (for_int16_accumulation) {
    scale = std::max(scale, compute_max_accumulator_weight(row) / (kInt16MaxWeightSum - 1));
  }
  for (;; scale *= 1.01F) {
    round_weights(row, scale, quantized);
    if (!for_int16_accumulation ||
        compute_max_accumulator_weight<int8_t>(quantized) <= kInt16MaxWeightSum) {
      return scale;
    }
  }
}

}  // namespace

QuantizedWeights::QuantizedWeights(GemmShape shape, const float* weights, ptrdiff_t stride,
                                   bool for_int16_accumulation)
    : values(shape.outputs * shape.inputs) {
  const size_t inputs = shape.inputs;
  for (int output = 0; output < shape.outputs; ++output) {
    const std::span row(&values[output * inputs], inputs);
    scales.push_back(
        quantize_weight_row({weights + output * stride, inputs}, for_int16_accumulation, row));
    sums.push_back(scales.back() * static_cast<float>(std::reduce(row.begin(), row.end(), 0)));
  }
}

}  // namespace pga::nn
