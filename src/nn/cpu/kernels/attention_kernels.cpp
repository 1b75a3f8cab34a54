#include "nn/cpu/kernels/attention_kernels.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tensor/aligned_buffer.h"

#define HWY_TARGET_INCLUDE "nn/cpu/kernels/attention_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "nn/cpu/kernels/bfloat16_dot-inl.h"

HWY_BEFORE_NAMESPACE();
namespace pga::nn::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
constexpr hn::CappedTag<float, kChannelMultiple> kFloats;
constexpr int kLanes = hn::MaxLanes(kFloats);
using Floats = hn::Vec<decltype(kFloats)>;

// The register tile: its accumulators and one row of the right operand fill the registers.
constexpr int kTileQueries = 6;
constexpr int kTileVectors = kLanes == 16 || HWY_ARCH_ARM_A64 ? 4 : 2;

template <typename Value>
struct StridedRows {
  Value* data;
  ptrdiff_t stride;
};

// The matmuls read 32-bit words. A word holds one float, or two bfloat16 from the same lane of two
// adjacent vectors. `load_vector(i)` returns the ith of those vectors.
template <int kPerWord>
HWY_INLINE Floats pack_words(const auto& load_vector) {
  if constexpr (kPerWord == 1) {
    return load_vector(0);
  } else {
    constexpr hn::RebindToUnsigned<decltype(kFloats)> kBits;
    const auto load_rounded = [&](int i) HWY_ATTR {
      return hn::Add(hn::BitCast(kBits, load_vector(i)), hn::Set(kBits, 0x8000));
    };
    const auto low = hn::ShiftRight<16>(load_rounded(0));
    return hn::BitCast(kFloats, hn::OrAnd(low, load_rounded(1), hn::Set(kBits, 0xFFFF0000)));
  }
}

// Scales and packs one token's query or key.
template <int kPerWord>
HWY_INLINE void pack_token(const float* token, float scale, float* words) {
  for (int c = 0; c < kHeadDimension / kPerWord; c += kLanes) {
    const auto load_scaled = [&](int i) HWY_ATTR {
      return hn::Mul(hn::LoadU(kFloats, token + kPerWord * c + i * kLanes),
                     hn::Set(kFloats, scale));
    };
    hn::Store(pack_words<kPerWord>(load_scaled), kFloats, words + c);
  }
}

template <int kPerWord, int kWidth>
HWY_INLINE void multiply_panel(StridedRows<const float> left, int depth,
                               StridedRows<const float> right, StridedRows<float> product) {
  Floats sums[kTileQueries][kWidth];
#pragma GCC unroll 24
  for (int i = 0; i < kTileQueries * kWidth; ++i) sums[i / kWidth][i % kWidth] = hn::Zero(kFloats);
  const float* const end = left.data + depth;
  do {
    Floats row[kWidth];
#pragma GCC unroll 4
    for (int v = 0; v < kWidth; ++v) row[v] = hn::Load(kFloats, right.data + v * kLanes);
#pragma GCC unroll 6
    for (int q = 0; q < kTileQueries; ++q) {
      const Floats broadcast = hn::Set(kFloats, left.data[q * left.stride]);
#pragma GCC unroll 4
      for (int v = 0; v < kWidth; ++v) {
        if constexpr (kPerWord == 1) {
          sums[q][v] = hn::MulAdd(broadcast, row[v], sums[q][v]);
        } else {
          accumulate_bfloat16_dot(sums[q][v], broadcast, row[v]);
        }
      }
    }
    right.data += right.stride;
  } while (++left.data < end);
#pragma GCC unroll 24
  for (int i = 0; i < kTileQueries * kWidth; ++i) {
    hn::StoreU(sums[i / kWidth][i % kWidth], kFloats,
               product.data + i / kWidth * product.stride + i % kWidth * kLanes);
  }
}

// `right` is contiguous, and `depth` counts words.
template <int kPerWord>
HWY_NOINLINE void multiply_queries(StridedRows<const float> left, int depth, const float* right,
                                   int columns, StridedRows<float> product) {
  int c = 0;
  for (; c + kTileVectors * kLanes <= columns; c += kTileVectors * kLanes) {
    multiply_panel<kPerWord, kTileVectors>(left, depth, {right + c, columns},
                                           {product.data + c, product.stride});
  }
  for (; c < columns; c += kLanes) {
    multiply_panel<kPerWord, 1>(left, depth, {right + c, columns},
                                {product.data + c, product.stride});
  }
}

// 2^x for x <= 0, with a relative error below 1e-5. Clamped far above the slow subnormal range.
HWY_INLINE Floats approximate_exp2(Floats x) {
  constexpr hn::RebindToSigned<decltype(kFloats)> kIntegers;
  // Adding this leaves round(x) plus the exponent bias in the low bits of the mantissa.
  const Floats rounding_bias = hn::Set(kFloats, 0x1.8p23F + 127);
  x = hn::Max(x, hn::Set(kFloats, -60));
  const Floats integer_part = hn::Add(x, rounding_bias);
  const Floats fraction = hn::Sub(x, hn::Sub(integer_part, rounding_bias));
  Floats p = hn::MulAdd(hn::Set(kFloats, 9.666368e-3F), fraction, hn::Set(kFloats, 5.583828e-2F));
  p = hn::MulAdd(p, fraction, hn::Set(kFloats, 2.402235e-1F));
  p = hn::MulAdd(p, fraction, hn::Set(kFloats, 6.931367e-1F));
  p = hn::MulAdd(p, fraction, hn::Set(kFloats, 1));
  return hn::Mul(p, hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(kIntegers, integer_part))));
}

// Replaces each query's scores with 2^(score - its maximum), packed, and computes their sums.
template <int kPerWord>
HWY_INLINE void exponentiate(float* scores, int columns, Floats (&sums)[kTileQueries]) {
  Floats max_scores[kTileQueries];
#pragma GCC unroll 6
  for (int q = 0; q < kTileQueries; ++q) {
    max_scores[q] = hn::Load(kFloats, scores + q * columns);
    sums[q] = hn::Zero(kFloats);
  }
  for (int c = kLanes; c < columns; c += kLanes) {
#pragma GCC unroll 6
    for (int q = 0; q < kTileQueries; ++q) {
      max_scores[q] = hn::Max(max_scores[q], hn::Load(kFloats, scores + q * columns + c));
    }
  }
#pragma GCC unroll 6
  for (Floats& max_score : max_scores) max_score = hn::MaxOfLanes(kFloats, max_score);
  for (int c = 0; c < columns / kPerWord; c += kLanes) {
#pragma GCC unroll 6
    for (int q = 0; q < kTileQueries; ++q) {
      float* const row = scores + q * columns;
      const auto compute_weight = [&](int i) HWY_ATTR {
        const Floats power = approximate_exp2(
            hn::Sub(hn::Load(kFloats, row + kPerWord * c + i * kLanes), max_scores[q]));
        sums[q] = hn::Add(sums[q], power);
        return power;
      };
      hn::Store(pack_words<kPerWord>(compute_weight), kFloats, row + c);
    }
  }
#pragma GCC unroll 6
  for (Floats& sum : sums) sum = hn::SumOfLanes(kFloats, sum);
}

// Packs the keys transposed. Padding columns repeat the last token.
template <int kPerWord>
void pack_keys(const AttentionHead& head, int columns, float* keys) {
  constexpr int kDepth = kHeadDimension / kPerWord;
  constexpr hn::RebindToSigned<decltype(kFloats)> kIntegers;
  const float scale = std::numbers::log2e_v<float> / std::sqrt(1.0F * kHeadDimension);
  for (int first = 0; first < columns; first += kLanes) {
    // A contiguous copy: rows with a large stride would evict each other from the cache.
    HWY_ALIGN float strip[kLanes * kDepth];
    for (int i = 0; i < kLanes; ++i) {
      pack_token<kPerWord>(head.keys + std::min(first + i, head.token_count - 1) * head.stride,
                           scale, strip + i * kDepth);
    }
    const auto rows = hn::Mul(hn::Iota(kIntegers, 0), hn::Set(kIntegers, kDepth));
    for (int c = 0; c < kDepth; ++c) {
      hn::Store(hn::GatherIndex(kFloats, strip + c, rows), kFloats, keys + c * columns + first);
    }
  }
}

// Packs the values as one contiguous row per word of attention weights. Returns the row count.
template <int kPerWord>
int pack_values(const AttentionHead& head, float* values) {
  int rows = 0;
  for (int first = 0; first < head.token_count; first += kPerWord * kLanes) {
    for (int token = first; token < std::min(first + kLanes, head.token_count); ++token, ++rows) {
      for (int c = 0; c < kHeadDimension; c += kLanes) {
        const auto load_value = [&](int i) HWY_ATTR {
          return hn::LoadU(
              kFloats,
              head.values + std::min(token + i * kLanes, head.token_count - 1) * head.stride + c);
        };
        hn::Store(pack_words<kPerWord>(load_value), kFloats, values + rows * kHeadDimension + c);
      }
    }
  }
  return rows;
}

template <int kPerWord>
HWY_FLATTEN void compute_packed_attention(const AttentionHead& arguments) {
  constexpr int kDepth = kHeadDimension / kPerWord;
  const AttentionHead head = arguments;  // A copy, which the stores below cannot alias.
  const int key_columns = static_cast<int>(hwy::RoundUpTo(head.token_count, kLanes));
  const int columns = static_cast<int>(hwy::RoundUpTo(head.token_count, kPerWord * kLanes));
  thread_local AlignedBuffer<float> buffer;
  float* const keys = buffer.reserve((2 * kDepth + kTileQueries) * columns);
  float* const values = keys + kDepth * columns;
  float* const scores = values + kDepth * columns;
  pack_keys<kPerWord>(head, key_columns, keys);
  const int value_rows = pack_values<kPerWord>(head, values);

  for (int position = 0; position < head.token_count; position += kTileQueries) {
    const int first = std::min(position, head.token_count - kTileQueries);  // Overlaps at the end.
    HWY_ALIGN float queries[kTileQueries * kDepth];
    for (int q = 0; q < kTileQueries; ++q) {
      pack_token<kPerWord>(head.queries + (first + q) * head.stride, 1, queries + q * kDepth);
    }
    multiply_queries<kPerWord>({queries, kDepth}, kDepth, keys, key_columns, {scores, columns});
    for (int q = 0; q < kTileQueries; ++q) {
      for (int c = head.token_count; c < columns; c += kLanes) {
        hn::StoreN(hn::Set(kFloats, -INFINITY), kFloats, scores + q * columns + c, columns - c);
      }
      const ptrdiff_t prefetch_row = std::min(first + kTileQueries + q, head.token_count - 1);
      for (int c = 0; c < kHeadDimension; c += kChannelMultiple) {
        __builtin_prefetch(head.queries + prefetch_row * head.stride + c);
      }
    }
    Floats sums[kTileQueries];
    exponentiate<kPerWord>(scores, columns, sums);
    HWY_ALIGN float weighted_values[kTileQueries * kHeadDimension];
    multiply_queries<kPerWord>({scores, columns}, value_rows, values, kHeadDimension,
                               {weighted_values, kHeadDimension});
    for (int q = 0; q < kTileQueries; ++q) {
      const Floats inverse_sum = hn::Div(hn::Set(kFloats, 1), sums[q]);
      for (int c = 0; c < kHeadDimension; c += kLanes) {
        hn::StoreU(
            hn::Mul(hn::Load(kFloats, weighted_values + q * kHeadDimension + c), inverse_sum),
            kFloats, head.output + (first + q) * head.output_stride + c);
      }
    }
  }
}

void compute_attention(const AttentionHead& head) {
  head.use_bfloat16 ? compute_packed_attention<2>(head) : compute_packed_attention<1>(head);
}

}  // namespace
}  // namespace pga::nn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pga::nn {

HWY_EXPORT(compute_attention);

void compute_attention(const AttentionHead& head) {
  HWY_DYNAMIC_DISPATCH(compute_attention)(head);
}

}  // namespace pga::nn
#endif
