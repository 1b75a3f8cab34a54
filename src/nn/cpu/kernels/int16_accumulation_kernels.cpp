#include "nn/cpu/kernels/int16_accumulation_kernels.h"

#include <algorithm>
#include <array>
#include <cstring>

#define HWY_TARGET_INCLUDE "nn/cpu/kernels/int16_accumulation_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace pga::nn::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
constexpr hn::CappedTag<int32_t, kChannelMultiple> kSums;
constexpr hn::Repartition<int16_t, decltype(kSums)> kInt16s;
constexpr hn::Repartition<int8_t, decltype(kSums)> kWeights;
constexpr hn::Repartition<uint8_t, decltype(kSums)> kInputs;
constexpr int kLanes = hn::MaxLanes(kSums);
using Int16s = hn::Vec<decltype(kInt16s)>;

constexpr int kQuadBytes = 4 * kChannelMultiple;
constexpr int kVectors = std::min(kChannelMultiple / kLanes, 2);

// Stops GCC from reassociating the additions, which would spill registers.
HWY_INLINE void keep_in_register([[maybe_unused]] Int16s& sum) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE2
  asm("" : "+v"(sum.raw));
#endif
}

template <int kRows>
HWY_NOINLINE void multiply_tile(const uint8_t* rows, ptrdiff_t inputs, const int8_t* weights,
                                int32_t* sums, ptrdiff_t outputs) {
  hn::Vec<decltype(kSums)> accumulators[kRows][kVectors];
#pragma GCC unroll 12
  for (int i = 0; i < kRows * kVectors; ++i)
    accumulators[i / kVectors][i % kVectors] = hn::Zero(kSums);
  for (const uint8_t* const end = rows + inputs; rows < end; rows += kInt16GroupSize) {
    Int16s partial_sums[kRows][kVectors];
#pragma GCC unroll 4
    for (int quad = 0; quad < kInt16GroupSize / 4; ++quad, weights += kQuadBytes) {
#pragma GCC unroll 6
      for (int r = 0; r < kRows; ++r) {
        float four_bytes;  // x86 broadcasts a float from memory without using an arithmetic unit.
        std::memcpy(&four_bytes, rows + r * inputs + 4 * quad, sizeof four_bytes);
        const auto x =
            hn::BitCast(kInputs, hn::Set(hn::RebindToFloat<decltype(kSums)>(), four_bytes));
#pragma GCC unroll 2
        for (int v = 0; v < kVectors; ++v) {
          const Int16s pairs =
              hn::SatWidenMulPairwiseAdd(kInt16s, x, hn::Load(kWeights, weights + 4 * kLanes * v));
          partial_sums[r][v] = quad == 0 ? pairs : hn::Add(partial_sums[r][v], pairs);
          keep_in_register(partial_sums[r][v]);
        }
      }
    }
#pragma GCC unroll 12
    for (int i = 0; i < kRows * kVectors; ++i) {
      auto& accumulator = accumulators[i / kVectors][i % kVectors];
      accumulator = hn::Add(accumulator,
                            hn::WidenMulPairwiseAdd(kSums, partial_sums[i / kVectors][i % kVectors],
                                                    hn::Set(kInt16s, 1)));
    }
  }
#pragma GCC unroll 12
  for (int i = 0; i < kRows * kVectors; ++i) {
    hn::StoreU(accumulators[i / kVectors][i % kVectors], kSums,
               sums + i / kVectors * outputs + i % kVectors * kLanes);
  }
}

void multiply_with_int16_accumulation(GemmShape shape, const uint8_t* rows, const int8_t* packed,
                                      int32_t* sums) {
  constexpr std::array kTileKernels{multiply_tile<1>, multiply_tile<2>, multiply_tile<3>,
                                    multiply_tile<4>};
  constexpr int kRows = kTileKernels.size();
  for (int column = 0; column < shape.outputs; column += kVectors * kLanes) {
    const int panel_offset = column % kChannelMultiple;
    const int8_t* weights = packed + (column - panel_offset) * shape.inputs + 4 * panel_offset;
    for (int row = 0; row < shape.rows; row += kRows) {
      kTileKernels[std::min(kRows, shape.rows - row) - 1](
          rows + row * shape.inputs, shape.inputs, weights, sums + row * shape.outputs + column,
          shape.outputs);
    }
  }
}

}  // namespace
}  // namespace pga::nn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pga::nn {

HWY_EXPORT(multiply_with_int16_accumulation);

void multiply_with_int16_accumulation(GemmShape shape, const uint8_t* rows, const int8_t* packed,
                                      int32_t* sums) {
  HWY_DYNAMIC_DISPATCH(multiply_with_int16_accumulation)(shape, rows, packed, sums);
}

}  // namespace pga::nn
#endif
