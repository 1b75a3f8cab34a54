#pragma once

// The part of the network description that SIMD kernels need. It does not depend on LibTorch.

namespace pga::nn {

// Model files store these values.
enum class Activation { kNone, kRelu, kGelu };

// Channels per attention head.
inline constexpr int kHeadDimension = 64;

}  // namespace pga::nn
