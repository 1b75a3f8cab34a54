#pragma once

// Vector operations. Each runs on the calling thread and sums in a fixed order.

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>

namespace pga {

float dot(std::span<const float> left, std::span<const float> right);

// outputs = amplitude / (1 + exp(-slope * inputs))
void compute_sigmoid(std::span<const float> inputs, float slope, float amplitude,
                     std::span<float> outputs);

// outputs = scale * inputs
void dequantize(std::span<const int16_t> inputs, float scale, std::span<float> outputs);

// values *= factor
inline void scale_in_place(std::span<float> values, float factor) {
#pragma omp simd
  // NOLINTNEXTLINE(modernize-loop-convert): GCC vectorizes only a counted loop.
  for (size_t i = 0; i < values.size(); ++i) values[i] *= factor;
}

// sums += factor * values
inline void add_scaled(std::span<float> sums, float factor, std::span<const float> values) {
#pragma omp simd
  for (size_t i = 0; i < sums.size(); ++i) sums[i] += factor * values[i];
}

// Scales `values` to unit L2 norm and returns the previous norm. A zero vector stays zero.
inline float normalize_l2(std::span<float> values) {
  const float norm = std::sqrt(dot(values, values));
  scale_in_place(values, norm > 0 ? 1 / norm : 0);
  return norm;
}

// Subtracts `center` from `values`, then scales them to unit L2 norm.
inline void center_and_normalize(std::span<float> values, std::span<const float> center) {
#pragma omp simd
  for (size_t i = 0; i < values.size(); ++i) values[i] -= center[i];
  normalize_l2(values);
}

}  // namespace pga
