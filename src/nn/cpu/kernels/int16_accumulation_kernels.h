#pragma once

// An int8 GEMM microkernel for CPUs without a dot-product instruction, such as those with only
// AVX2. They multiply pairs of bytes into 16-bit sums, and widening every sum would double the
// cost. So eight products are first accumulated in int16, with weights that cannot overflow it.

#include <cstdint>

#include "nn/cpu/kernels/tiling.h"
#include "tensor/simd.h"

namespace pga::nn {

// Each group of this many inputs has two int16 accumulators. One takes the first two of every four
// inputs, and the other the last two.
inline constexpr int kInt16GroupSize = 16;

// Bounds the sum of an accumulator's positive weights, and that of its negative ones:
// 128 * 255 < 2^15.
inline constexpr int kInt16MaxWeightSum = 128;

// `packed` is in panels of kChannelMultiple outputs.
void multiply_with_int16_accumulation(GemmShape shape, const uint8_t* rows, const int8_t* packed,
                                      int32_t* sums);

}  // namespace pga::nn
