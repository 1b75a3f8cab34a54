#pragma once

// The input conversions before a GEMM microkernel and the epilogue after it, with SIMD dispatch at
// run time. Strides count elements.

#include <cstddef>
#include <cstdint>

#include "nn/cpu/kernels/tiling.h"
#include "nn/layer_constants.h"
#include "tensor/simd.h"

namespace pga::nn {

// A quantized value q represents offset + q * scale.
struct RowQuantization {
  float offset;
  float scale;
};

// Maps each row's range to 0 to 255. `quantized` is contiguous; `values` has row stride `stride`.
void quantize_rows(const float* values, int rows, int columns, ptrdiff_t stride, uint8_t* quantized,
                   RowQuantization* quantization);

// Rounds to nearest, with ties to even.
void round_to_bfloat16(const float* values, int rows, int columns, ptrdiff_t stride,
                       uint16_t* rounded, ptrdiff_t rounded_stride);

// output = activation(residual + dequantize(sums) + bias)
struct Epilogue {
  int rows;  // At most kStripRows.
  int columns;
  const void* sums;  // [rows, columns], contiguous: int32 with `input_quantization`, else float.
  const RowQuantization* input_quantization;  // [rows], or null
  const float* weight_scales;                 // [columns]
  const float* weight_sums;                   // [columns], of the dequantized weights
  const float* bias;                          // [columns]
  const float* residual;                      // May be null, or equal to `output`.
  float* output;
  ptrdiff_t stride;       // The row stride of `residual` and `output`.
  Activation activation;  // GELU is within 2e-4 of the exact function.
};

void apply_epilogue(const Epilogue& epilogue);

}  // namespace pga::nn
