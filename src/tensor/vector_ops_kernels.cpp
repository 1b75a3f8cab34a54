#include "tensor/simd.h"
#include "tensor/vector_ops.h"

#define HWY_TARGET_INCLUDE "tensor/vector_ops_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

// These must follow foreach_target.h.
#include <hwy/contrib/dot/dot-inl.h>
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace pga::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

float dot(const float* left, const float* right, size_t count) {
  return hn::Dot::Compute<0>(hn::ScalableTag<float>(), left, right, count);
}

void compute_sigmoid(const float* inputs, size_t count, float slope, float amplitude,
                     float* outputs) {
  const hn::ScalableTag<float> d;
  // Beyond this, squares of the outputs would be subnormal numbers, which are slow.
  const auto max_exponent = hn::Set(d, 30);
  for (size_t i = 0; i < count; i += hn::Lanes(d)) {
    const auto exponent = hn::Mul(hn::LoadN(d, inputs + i, count - i), hn::Set(d, -slope));
    const auto odds = hn::Exp(d, hn::Clamp(exponent, hn::Neg(max_exponent), max_exponent));
    hn::StoreN(hn::Div(hn::Set(d, amplitude), hn::Add(odds, hn::Set(d, 1))), d, outputs + i,
               count - i);
  }
}

void dequantize(const int16_t* inputs, size_t count, float scale, float* outputs) {
#pragma omp simd
  for (size_t i = 0; i < count; ++i) outputs[i] = scale * static_cast<float>(inputs[i]);
}

}  // namespace
}  // namespace pga::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pga {

HWY_EXPORT(dot);
HWY_EXPORT(compute_sigmoid);
HWY_EXPORT(dequantize);

float dot(std::span<const float> left, std::span<const float> right) {
  return HWY_DYNAMIC_DISPATCH(dot)(left.data(), right.data(), left.size());
}

void compute_sigmoid(std::span<const float> inputs, float slope, float amplitude,
                     std::span<float> outputs) {
  HWY_DYNAMIC_DISPATCH(compute_sigmoid)
  (inputs.data(), inputs.size(), slope, amplitude, outputs.data());
}

void dequantize(std::span<const int16_t> inputs, float scale, std::span<float> outputs) {
  HWY_DYNAMIC_DISPATCH(dequantize)(inputs.data(), inputs.size(), scale, outputs.data());
}

}  // namespace pga
#endif
