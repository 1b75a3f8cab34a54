#pragma once

// GPU kernels as plain C++, which the tests also run on a CPU. A kernel is launched as
// count_blocks() blocks of count_threads() threads, and each block calls run(block):
//
//   block.index                       the block's index in the grid
//   block.shared                      its Kernel::Shared
//   block.run_phase(body)             calls body(thread, Kernel::Local&) on every thread, then
//                                     waits at a barrier
//   block.vote_any(body)              the same, and returns whether any call returned true
//
// Code between phases must take the same path on every thread.

#include <cmath>
#include <cstdint>

#ifdef __CUDACC__
#define PGA_DEVICE __device__
#define PGA_HOST_DEVICE __host__ __device__
#define PGA_UNROLL _Pragma("unroll")
#else
#define PGA_DEVICE
#define PGA_HOST_DEVICE
#define PGA_UNROLL
#endif

namespace pga::gpu {

// Device code cannot call std::min or std::max.
template <typename Value>
PGA_HOST_DEVICE constexpr Value device_min(Value a, Value b) {
  return b < a ? b : a;
}

template <typename Value>
PGA_HOST_DEVICE constexpr Value device_max(Value a, Value b) {
  return a < b ? b : a;
}

template <typename Value>
PGA_HOST_DEVICE constexpr Value ceil_divide(Value dividend, Value divisor) {
  return (dividend + divisor - 1) / divisor;
}

PGA_HOST_DEVICE inline uint32_t round_to_byte(float value) {
  return static_cast<uint32_t>(rintf(fminf(fmaxf(value, 0), 255)));
}

}  // namespace pga::gpu
