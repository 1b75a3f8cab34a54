#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "nn/cpu/kernels/tiling.h"

namespace pga::nn {

// A block of weights, quantized symmetrically to int8 with a scale for each output.
struct QuantizedWeights {
  // `weights` has row stride `stride`. With `for_int16_accumulation`, scales are increased until no
  // int16 accumulator can overflow.
  QuantizedWeights(GemmShape shape, const float* weights, ptrdiff_t stride,
                   bool for_int16_accumulation);

  std::vector<int8_t> values;  // [outputs, inputs]
  std::vector<float> scales;   // [outputs]
  std::vector<float> sums;     // [outputs], of the dequantized weights
};

}  // namespace pga::nn
