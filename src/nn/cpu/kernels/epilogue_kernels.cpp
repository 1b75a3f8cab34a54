#include "nn/cpu/kernels/epilogue_kernels.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "nn/cpu/kernels/gelu_table.h"

#define HWY_TARGET_INCLUDE "nn/cpu/kernels/epilogue_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace pga::nn::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
constexpr hn::CappedTag<float, kChannelMultiple> kFloats;
constexpr hn::RebindToSigned<decltype(kFloats)> kIntegers;
constexpr int kLanes = hn::MaxLanes(kFloats);
using Floats = hn::Vec<decltype(kFloats)>;

template <int kRows>
HWY_INLINE void compute_quantization(const float* values, int columns, ptrdiff_t stride,
                                     RowQuantization* quantization) {
  Floats minima[kRows];
  Floats maxima[kRows];
#pragma GCC unroll 7
  for (int r = 0; r < kRows; ++r) minima[r] = maxima[r] = hn::LoadU(kFloats, values + r * stride);
  for (int c = kLanes; c < columns; c += kLanes) {
#pragma GCC unroll 7
    for (int r = 0; r < kRows; ++r) {
      const Floats value = hn::LoadU(kFloats, values + r * stride + c);
      minima[r] = hn::Min(minima[r], value);
      maxima[r] = hn::Max(maxima[r], value);
    }
  }
#pragma GCC unroll 7
  for (int r = 0; r < kRows; ++r) {
    const float row_min = hn::ReduceMin(kFloats, minima[r]);
    constexpr float kMinScale = 1e-20F;  // Avoids a division by zero for a constant row.
    quantization[r] = {
        row_min, std::max((hn::ReduceMax(kFloats, maxima[r]) - row_min) * (1.0F / 255), kMinScale)};
  }
}

HWY_INLINE HWY_FLATTEN void quantize_row(const float* values, int columns,
                                         RowQuantization parameters, uint8_t* quantized) {
  const Floats offset = hn::Set(kFloats, parameters.offset);
  const Floats inverse_scale = hn::Set(kFloats, 1 / parameters.scale);
  const auto quantize = [&](int c) HWY_ATTR {
    const Floats exact = hn::Mul(hn::Sub(hn::LoadU(kFloats, values + c), offset), inverse_scale);
#if HWY_ARCH_X86  // Only on x86 does the overflow check cost instructions.
    return hn::NearestIntInRange(kIntegers, exact);
#else
    return hn::NearestInt(exact);
#endif
  };
  int c = 0;
#if HWY_TARGET != HWY_SCALAR
  constexpr hn::Repartition<int16_t, decltype(kFloats)> kInt16s;
  constexpr hn::Repartition<uint8_t, decltype(kFloats)> kBytes;
  for (; c + 4 * kLanes <= columns; c += 4 * kLanes) {
    const auto first = hn::OrderedDemote2To(kInt16s, quantize(c), quantize(c + kLanes));
    const auto second =
        hn::OrderedDemote2To(kInt16s, quantize(c + 2 * kLanes), quantize(c + 3 * kLanes));
    hn::StoreU(hn::OrderedDemote2To(kBytes, first, second), kBytes, quantized + c);
  }
#endif
  constexpr hn::Rebind<uint8_t, decltype(kFloats)> kNarrowBytes;
  for (; c < columns; c += kLanes)
    hn::StoreU(hn::DemoteTo(kNarrowBytes, quantize(c)), kNarrowBytes, quantized + c);
}

void quantize_rows(const float* values, int rows, int columns, ptrdiff_t stride, uint8_t* quantized,
                   RowQuantization* quantization) {
  for (int row = 0; row < rows;) {
    const int count = rows - row >= kStripRows ? kStripRows : 1;
    (count == 1 ? compute_quantization<1> : compute_quantization<kStripRows>)(values + row * stride,
                                                                              columns, stride,
                                                                              quantization + row);
    for (const int end = row + count; row < end; ++row) {
      quantize_row(values + row * stride, columns, quantization[row], quantized + row * columns);
    }
  }
}

void round_to_bfloat16(const float* values, int rows, int columns, ptrdiff_t stride,
                       uint16_t* rounded, ptrdiff_t rounded_stride) {
  constexpr hn::Rebind<hwy::bfloat16_t, decltype(kFloats)> kBfloat16s;
  constexpr hn::RebindToUnsigned<decltype(kBfloat16s)> kBits;
  const auto round = [&](Floats exact)
                         HWY_ATTR { return hn::BitCast(kBits, hn::DemoteTo(kBfloat16s, exact)); };
  const int remainder = columns % kLanes;
  const int full_columns = columns - remainder;
  for (int row = 0; row < rows; ++row, values += stride, rounded += rounded_stride) {
    for (int c = 0; c < full_columns; c += kLanes) {
      hn::StoreU(round(hn::LoadU(kFloats, values + c)), kBits, rounded + c);
    }
    if (remainder > 0)
      hn::StoreN(round(hn::LoadN(kFloats, values + full_columns, remainder)), kBits,
                 rounded + full_columns, remainder);
  }
}

#if HWY_MAX_BYTES >= 64
// A 32-entry table in two registers needs half the multiplications of a single polynomial.
template <int kRows>
HWY_INLINE void apply_gelu(Floats (&x)[kRows]) {
  constexpr float kRoundingBias = 0x1.8p23F;  // Adding it leaves round(x) in the low bits.
#pragma GCC unroll 7
  for (int r = 0; r < kRows; ++r) {
    const Floats segment =
        hn::Clamp(hn::MulAdd(x[r], hn::Set(kFloats, kGeluSegmentsPerUnit),
                             hn::Set(kFloats, kRoundingBias + 16)),
                  hn::Set(kFloats, kRoundingBias), hn::Set(kFloats, kRoundingBias + 31));
    const hn::Indices512<float> index{hn::BitCast(kIntegers, segment).raw};
    const auto look_up_coefficient = [&](int power) HWY_ATTR {
      return hn::TwoTablesLookupLanes(hn::LoadU(kFloats, &kGeluTable[power][0]),
                                      hn::LoadU(kFloats, &kGeluTable[power][16]), index);
    };
    x[r] = hn::MulAdd(hn::MulAdd(look_up_coefficient(2), x[r], look_up_coefficient(1)), x[r],
                      look_up_coefficient(0));
  }
}
#else
// GELU(x) = x Phi(x). On [-4, 4], Phi(x) = 1/2 + x P(x^2), where P is the minimax polynomial that
// makes Phi reach 0 and 1 at the ends.
template <int kRows>
HWY_INLINE void apply_gelu(Floats (&x)[kRows]) {
  constexpr std::array kPolynomial{-5.923920680e-10F, 6.105432850e-08F,  -2.603526797e-06F,
                                   6.169553228e-05F,  -9.179913800e-04F, 9.198037194e-03F,
                                   -6.541650877e-02F, 3.984740009e-01F};
  Floats square[kRows];
  Floats p[kRows];
#pragma GCC unroll 7
  for (int r = 0; r < kRows; ++r) {
    x[r] = hn::Max(x[r], hn::Set(kFloats, -4));
    const Floats clamped = hn::Min(x[r], hn::Set(kFloats, 4));
    square[r] = hn::Mul(clamped, clamped);
    p[r] = hn::Set(kFloats, kPolynomial[0]);
  }
#pragma GCC unroll 8
  for (size_t i = 1; i < kPolynomial.size(); ++i) {
#pragma GCC unroll 7
    for (int r = 0; r < kRows; ++r)
      p[r] = hn::MulAdd(p[r], square[r], hn::Set(kFloats, kPolynomial[i]));
  }
#pragma GCC unroll 7
  for (int r = 0; r < kRows; ++r) {
    const Floats clamped = hn::Min(x[r], hn::Set(kFloats, 4));
    x[r] = hn::Mul(x[r], hn::MulAdd(clamped, p[r], hn::Set(kFloats, 0.5F)));
  }
}
#endif

template <int kRows, bool kIntegerSums>
HWY_NOINLINE void apply_to_rows(const Epilogue& arguments, int row) {
  const Epilogue epilogue = arguments;  // A copy, which the stores below cannot alias.
  for (int c = 0; c < epilogue.columns; c += kLanes) {
    Floats x[kRows];
#pragma GCC unroll 7
    for (int r = 0; r < kRows; ++r) {
      const ptrdiff_t index = (row + r) * epilogue.columns + c;
      x[r] = hn::LoadU(kFloats, epilogue.bias + c);
      if constexpr (kIntegerSums) {
        const RowQuantization parameters = epilogue.input_quantization[row + r];
        const Floats sum = hn::ConvertTo(
            kFloats, hn::LoadU(kIntegers, static_cast<const int32_t*>(epilogue.sums) + index));
        x[r] = hn::MulAdd(hn::Set(kFloats, parameters.offset),
                          hn::LoadU(kFloats, epilogue.weight_sums + c), x[r]);
        x[r] = hn::MulAdd(hn::Mul(hn::Set(kFloats, parameters.scale),
                                  hn::LoadU(kFloats, epilogue.weight_scales + c)),
                          sum, x[r]);
      } else {
        x[r] = hn::Add(x[r], hn::LoadU(kFloats, static_cast<const float*>(epilogue.sums) + index));
      }
    }
    if (epilogue.residual != nullptr) {
#pragma GCC unroll 7
      for (int r = 0; r < kRows; ++r) {
        x[r] =
            hn::Add(x[r], hn::LoadU(kFloats, epilogue.residual + (row + r) * epilogue.stride + c));
      }
    }
    if (epilogue.activation == Activation::kGelu) apply_gelu(x);
    if (epilogue.activation == Activation::kRelu) {
#pragma GCC unroll 7
      for (Floats& value : x) value = hn::ZeroIfNegative(value);
    }
#pragma GCC unroll 7
    for (int r = 0; r < kRows; ++r)
      hn::StoreU(x[r], kFloats, epilogue.output + (row + r) * epilogue.stride + c);
  }
}

template <bool kIntegerSums>
void apply_to_strip(const Epilogue& epilogue) {
  if (epilogue.rows == kStripRows) return apply_to_rows<kStripRows, kIntegerSums>(epilogue, 0);
  for (int row = 0; row < epilogue.rows; ++row) apply_to_rows<1, kIntegerSums>(epilogue, row);
}

void apply_epilogue(const Epilogue& epilogue) {
  epilogue.input_quantization != nullptr ? apply_to_strip<true>(epilogue)
                                         : apply_to_strip<false>(epilogue);
}

}  // namespace
}  // namespace pga::nn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pga::nn {

HWY_EXPORT(quantize_rows);
HWY_EXPORT(round_to_bfloat16);
HWY_EXPORT(apply_epilogue);

void quantize_rows(const float* values, int rows, int columns, ptrdiff_t stride, uint8_t* quantized,
                   RowQuantization* quantization) {
  HWY_DYNAMIC_DISPATCH(quantize_rows)(values, rows, columns, stride, quantized, quantization);
}

void round_to_bfloat16(const float* values, int rows, int columns, ptrdiff_t stride,
                       uint16_t* rounded, ptrdiff_t rounded_stride) {
  HWY_DYNAMIC_DISPATCH(round_to_bfloat16)(values, rows, columns, stride, rounded, rounded_stride);
}

void apply_epilogue(const Epilogue& epilogue) {
  HWY_DYNAMIC_DISPATCH(apply_epilogue)(epilogue);
}

}  // namespace pga::nn
#endif
