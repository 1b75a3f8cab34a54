#pragma once

// GEMM microkernels for CPUs with dot-product instructions and 32 vector registers. oneDNN's are as
// fast, but each call to them allocates, which costs too much for a strip that fits the L1 cache.

#include <cstdint>
#include <span>

#include "nn/cpu/kernels/tiling.h"
#include "tensor/simd.h"

namespace pga::nn {

// With kStripRows rows, the accumulators of 48 outputs fill the registers, and those of 32 still
// saturate the execution units.
constexpr int get_dot_panel_width(int outputs) {
  return outputs % 48 == 0 ? 48 : outputs % 32 == 0 ? 32 : kChannelMultiple;
}

bool cpu_has_int8_dot();
bool cpu_has_bfloat16_dot();

// shape.rows must be kStripRows, and `packed` in panels of get_dot_panel_width() outputs.
// Prefetches `next_weights` as it runs.
void multiply_with_int8_dot(GemmShape shape, const uint8_t* rows, const int8_t* packed,
                            int32_t* sums, std::span<const int8_t> next_weights);

// The same for bfloat16 operands. shape.inputs counts their bytes.
void multiply_with_bfloat16_dot(GemmShape shape, const uint8_t* rows, const int8_t* packed,
                                float* sums, std::span<const int8_t> next_weights);

}  // namespace pga::nn
