#pragma once

namespace pga::nn {

// Channel and column counts must be multiples of this, the lane count of the widest float vector.
inline constexpr int kChannelMultiple = 16;

// Kernels interleave this many rows, a strip, to hide the latency of each row's dependency chain.
// Most tiles have a multiple of seven rows.
inline constexpr int kStripRows = 7;

// [rows, inputs] x transpose([outputs, inputs]) = [rows, outputs]
struct GemmShape {
  int rows;
  int inputs;
  int outputs;
};

}  // namespace pga::nn
