#include "nn/cpu/kernels/dot_product_kernels.h"

#include <array>
#include <cstring>

#define HWY_TARGET_INCLUDE "nn/cpu/kernels/dot_product_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "nn/cpu/kernels/bfloat16_dot-inl.h"

HWY_BEFORE_NAMESPACE();
namespace pga::nn::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
constexpr hn::CappedTag<int32_t, kChannelMultiple> kSums;
constexpr hn::Repartition<int8_t, decltype(kSums)> kWeights;
constexpr hn::Repartition<uint8_t, decltype(kSums)> kInputs;
constexpr int kLanes = hn::MaxLanes(kSums);
constexpr int kPrefetchDistance = 1536;  // In bytes. Hides the latency of the L2 cache.

HWY_INLINE void accumulate_dot(hn::Vec<decltype(kSums)>& sums, hn::Vec<decltype(kInputs)> inputs,
                               hn::Vec<decltype(kWeights)> weights) {
#if HWY_TARGET <= HWY_AVX3_DL
  // With the intrinsic, GCC copies the accumulators to other registers and back.
  asm("vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(inputs.raw), "v"(weights.raw));
#else
  sums = hn::SumOfMulQuadAccumulate(kSums, inputs, weights, sums);
#endif
}

HWY_INLINE void accumulate_dot(hn::Vec<hn::RebindToFloat<decltype(kSums)>>& sums,
                               hn::Vec<decltype(kInputs)> inputs,
                               hn::Vec<decltype(kWeights)> weights) {
  accumulate_bfloat16_dot(sums, inputs, hn::BitCast(kInputs, weights));
}

template <int kVectors, typename Sum>
HWY_NOINLINE void multiply_panels(GemmShape shape, const uint8_t* rows, const int8_t* packed,
                                  Sum* sums, std::span<const int8_t> next_weights) {
  constexpr hn::Rebind<Sum, decltype(kSums)> kAccumulators;
  constexpr int kPanelWidth = kVectors * kChannelMultiple;
  const ptrdiff_t inputs = shape.inputs;
  const int8_t* prefetch_address = next_weights.data();
  const size_t prefetch_step =
      next_weights.size() / (inputs / 4 * shape.outputs / (kVectors * kLanes));
  for (int column = 0; column < shape.outputs; column += kVectors * kLanes) {
    const int panel_offset = column % kPanelWidth;
    const int8_t* weights = packed + (column - panel_offset) * inputs + 4 * panel_offset;
    hn::Vec<decltype(kAccumulators)> accumulators[kStripRows][kVectors];
#pragma GCC unroll 21
    for (int i = 0; i < kStripRows * kVectors; ++i)
      accumulators[i / kVectors][i % kVectors] = hn::Zero(kAccumulators);
    const uint8_t* quad = rows;
    do {
      __builtin_prefetch(prefetch_address, 0, 2);
      prefetch_address += prefetch_step;
      hn::Vec<decltype(kWeights)> w[kVectors];
#pragma GCC unroll 3
      for (int v = 0; v < kVectors; ++v) {
        w[v] = hn::Load(kWeights, weights + 4 * kLanes * v);
        __builtin_prefetch(weights + 4 * kLanes * v + kPrefetchDistance);
      }
#pragma GCC unroll 7
      for (int r = 0; r < kStripRows; ++r) {
        int32_t four_bytes;
        std::memcpy(&four_bytes, quad + r * inputs, sizeof four_bytes);
        const auto x = hn::BitCast(kInputs, hn::Set(kSums, four_bytes));
#pragma GCC unroll 3
        for (int v = 0; v < kVectors; ++v) accumulate_dot(accumulators[r][v], x, w[v]);
      }
      weights += 4 * kPanelWidth;
      quad += 4;
    } while (quad < rows + inputs);
#pragma GCC unroll 21
    for (int i = 0; i < kStripRows * kVectors; ++i) {
      hn::StoreU(accumulators[i / kVectors][i % kVectors], kAccumulators,
                 sums + i / kVectors * shape.outputs + column + i % kVectors * kLanes);
    }
  }
}

template <typename Sum>
auto select_panel_kernel(int outputs) {
  constexpr std::array kKernels{multiply_panels<1, Sum>, multiply_panels<2, Sum>,
                                multiply_panels<3, Sum>};
  return kKernels[get_dot_panel_width(outputs) / kChannelMultiple - 1];
}

void multiply_with_int8_dot(GemmShape shape, const uint8_t* rows, const int8_t* packed,
                            int32_t* sums, std::span<const int8_t> next_weights) {
  select_panel_kernel<int32_t>(shape.outputs)(shape, rows, packed, sums, next_weights);
}

void multiply_with_bfloat16_dot(GemmShape shape, const uint8_t* rows, const int8_t* packed,
                                float* sums, std::span<const int8_t> next_weights) {
  select_panel_kernel<float>(shape.outputs)(shape, rows, packed, sums, next_weights);
}

}  // namespace
}  // namespace pga::nn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pga::nn {

HWY_EXPORT(multiply_with_int8_dot);
HWY_EXPORT(multiply_with_bfloat16_dot);

bool cpu_has_int8_dot() {
  return (hwy::SupportedTargets() & HWY_TARGETS & (HWY_AVX3_ZEN4 | HWY_AVX3_DL | HWY_NEON_BF16)) !=
         0;
}

bool cpu_has_bfloat16_dot() {
  return (hwy::SupportedTargets() & HWY_TARGETS & HWY_AVX3_ZEN4) != 0;
}

void multiply_with_int8_dot(GemmShape shape, const uint8_t* rows, const int8_t* packed,
                            int32_t* sums, std::span<const int8_t> next_weights) {
  HWY_DYNAMIC_DISPATCH(multiply_with_int8_dot)(shape, rows, packed, sums, next_weights);
}

void multiply_with_bfloat16_dot(GemmShape shape, const uint8_t* rows, const int8_t* packed,
                                float* sums, std::span<const int8_t> next_weights) {
  HWY_DYNAMIC_DISPATCH(multiply_with_bfloat16_dot)(shape, rows, packed, sums, next_weights);
}

}  // namespace pga::nn
#endif
