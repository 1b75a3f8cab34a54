#pragma once

#include "nn/cpu/gemm/gemm_input.h"
#include "spec/feature_map_shape.h"

namespace pga::nn {

// Turns a convolution into a GEMM, with the input patch of each output pixel as one row.
struct Im2col {
  FeatureMapShape input;
  int kernel_size;
  int stride;
  int padding;

  int get_output_side() const { return (input.side + 2 * padding - kernel_size) / stride + 1; }

  // Fills `tile` with the patches of `rows` rows of the output map, from `first_row` on.
  void gather_patches(const float* map, int first_row, int rows, GemmInput& tile) const;
};

}  // namespace pga::nn
