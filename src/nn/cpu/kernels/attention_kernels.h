#pragma once

// One head of scaled dot-product self-attention, with SIMD dispatch at run time.

#include <cstddef>

#include "nn/cpu/kernels/tiling.h"
#include "nn/layer_constants.h"
#include "tensor/simd.h"

namespace pga::nn {

// All four matrices are [token_count, kHeadDimension].
struct AttentionHead {
  int token_count;  // At least 6.
  const float* queries;
  const float* keys;
  const float* values;
  ptrdiff_t stride;  // The row stride of those three.
  float* output;
  ptrdiff_t output_stride;
  bool use_bfloat16 = false;  // For the operands of both matmuls. All else is float32.
};

// output = softmax(queries transpose(keys) / sqrt(kHeadDimension)) values
void compute_attention(const AttentionHead& head);

}  // namespace pga::nn
