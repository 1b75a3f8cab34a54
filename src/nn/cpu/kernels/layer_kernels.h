#pragma once

// The layers that are not GEMMs, with SIMD dispatch at run time. Feature maps are
// [side, side, channels].

#include "nn/cpu/kernels/tiling.h"
#include "tensor/simd.h"

namespace pga::nn {

inline constexpr int kDepthwiseKernelSize = 7;

// Consecutive output rows of a zero-padded 7 x 7 depthwise convolution.
struct DepthwiseTile {
  const float* map;
  int side;  // A multiple of 7.
  int channels;
  int first_row;
  int rows;
  const float* weights;  // [channels / kChannelMultiple, 7, 7, kChannelMultiple]
  const float* bias;     // [channels]
  float* output;         // [rows, side, channels]
};

void convolve_depthwise(const DepthwiseTile& tile, int first_channel, int end_channel);

// Computes output row `y` of 3 x 3 max pooling with stride 2.
void compute_max_pool_row(const float* map, int side, int channels, int padding, int y, float* row);

// In place, on [count, channels].
void apply_layer_norm(float* pixels, int count, int channels, const float* weight,
                      const float* bias, float epsilon);

}  // namespace pga::nn
