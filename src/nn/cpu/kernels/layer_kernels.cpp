#include "nn/cpu/kernels/layer_kernels.h"

#include <algorithm>
#include <array>

#define HWY_TARGET_INCLUDE "nn/cpu/kernels/layer_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace pga::nn::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
constexpr hn::CappedTag<float, kChannelMultiple> kFloats;
constexpr int kLanes = hn::MaxLanes(kFloats);
using Floats = hn::Vec<decltype(kFloats)>;

// Computes a strip of seven adjacent output pixels for one vector of channels. The accumulators and
// a row of weights fill the 16 registers of AVX2, and each input is loaded once.
template <bool kAtLeftEdge, bool kAtRightEdge>
HWY_INLINE void convolve_strip(const float* input, ptrdiff_t channels, ptrdiff_t row_stride,
                               int rows, const float* weights, Floats bias, float* output) {
  constexpr int kKernelSize = kDepthwiseKernelSize;
  constexpr int kRadius = kKernelSize / 2;
  Floats sums[kKernelSize];
#pragma GCC unroll 7
  for (Floats& sum : sums) sum = bias;
  for (int row = 0; row < rows;
       ++row, input += row_stride, weights += kKernelSize * kChannelMultiple) {
    Floats taps[kKernelSize];
#pragma GCC unroll 7
    for (int tap = 0; tap < kKernelSize; ++tap)
      taps[tap] = hn::LoadU(kFloats, weights + tap * kChannelMultiple);
#pragma GCC unroll 13
    for (int x = kAtLeftEdge ? 0 : -kRadius;
         x < (kAtRightEdge ? kKernelSize : kKernelSize + kRadius); ++x) {
      const Floats pixel = hn::LoadU(kFloats, input + x * channels);
#pragma GCC unroll 7
      for (int tap = 0; tap < kKernelSize; ++tap) {
        const int target = x + kRadius - tap;
        if (target >= 0 && target < kKernelSize) {
          sums[target] = hn::MulAdd(pixel, taps[tap], sums[target]);
        }
      }
    }
  }
#pragma GCC unroll 7
  for (int x = 0; x < kKernelSize; ++x) hn::StoreU(sums[x], kFloats, output + x * channels);
}

// Iterates over rows innermost, so that six of a strip's seven input rows are in the L1 cache.
void convolve_depthwise(const DepthwiseTile& arguments, int first_channel, int end_channel) {
  constexpr int kRadius = kDepthwiseKernelSize / 2;
  const DepthwiseTile tile = arguments;
  const ptrdiff_t row_stride = tile.side * tile.channels;
  for (int c = first_channel; c < end_channel; c += kLanes) {
    const int channel_offset = c % kChannelMultiple;
    const float* const weights =
        tile.weights + (c - channel_offset) * kDepthwiseKernelSize * kDepthwiseKernelSize +
        channel_offset;
    for (int x = 0; x < tile.side; x += kDepthwiseKernelSize) {
      const bool at_left = x == 0;
      const bool at_right = x + kDepthwiseKernelSize == tile.side;
      const auto convolve =
          at_left ? (at_right ? convolve_strip<true, true> : convolve_strip<true, false>)
                  : (at_right ? convolve_strip<false, true> : convolve_strip<false, false>);
      const ptrdiff_t column = x * tile.channels + c;
      for (int row = 0; row < tile.rows; ++row) {
        const int y = tile.first_row + row;
        const int top = std::max(y - kRadius, 0);
        convolve(tile.map + top * row_stride + column, tile.channels, row_stride,
                 std::min(y + kRadius + 1, tile.side) - top,
                 weights + (top - y + kRadius) * kDepthwiseKernelSize * kChannelMultiple,
                 hn::LoadU(kFloats, tile.bias + c), tile.output + row * row_stride + column);
      }
    }
  }
}

// Padding replicates the edge pixels, which does not change a maximum.
void compute_max_pool_row(const float* map, int side, int channels, int padding, int y,
                          float* row) {
  const auto clamp_index = [side](int index) { return ptrdiff_t{std::clamp(index, 0, side - 1)}; };
  const int top = 2 * y - padding;
  const float* const upper = map + clamp_index(top) * side * channels;
  const float* const middle = map + clamp_index(top + 1) * side * channels;
  const float* const lower = map + clamp_index(top + 2) * side * channels;
  const auto compute_column_max = [&](ptrdiff_t offset) HWY_ATTR {
    return hn::Max(hn::Max(hn::LoadU(kFloats, upper + offset), hn::LoadU(kFloats, middle + offset)),
                   hn::LoadU(kFloats, lower + offset));
  };
  for (int left = -padding; left + 3 <= side + padding; left += 2, row += channels) {
    const std::array columns{clamp_index(left) * channels, clamp_index(left + 1) * channels,
                             clamp_index(left + 2) * channels};
    for (int c = 0; c < channels; c += kLanes) {
      hn::StoreU(
          hn::Max(hn::Max(compute_column_max(columns[0] + c), compute_column_max(columns[1] + c)),
                  compute_column_max(columns[2] + c)),
          kFloats, row + c);
    }
  }
}

template <int kCount>
HWY_INLINE void normalize_pixels(float* pixels, int channels, const float* weight,
                                 const float* bias, float epsilon) {
  const float inverse_channels = 1 / static_cast<float>(channels);
  const auto load = [&](int i, int c)
                        HWY_ATTR { return hn::LoadU(kFloats, pixels + i * channels + c); };
  Floats means[kCount];
  Floats scales[kCount];
#pragma GCC unroll 7
  for (int i = 0; i < kCount; ++i) means[i] = scales[i] = hn::Zero(kFloats);
  for (int c = 0; c < channels; c += kLanes) {
#pragma GCC unroll 7
    for (int i = 0; i < kCount; ++i) means[i] = hn::Add(means[i], load(i, c));
  }
#pragma GCC unroll 7
  for (Floats& mean : means)
    mean = hn::Mul(hn::SumOfLanes(kFloats, mean), hn::Set(kFloats, inverse_channels));
  for (int c = 0; c < channels; c += kLanes) {
#pragma GCC unroll 7
    for (int i = 0; i < kCount; ++i) {
      const Floats centered = hn::Sub(load(i, c), means[i]);
      scales[i] = hn::MulAdd(centered, centered, scales[i]);
    }
  }
#pragma GCC unroll 7
  for (Floats& scale : scales) {
    const Floats variance =
        hn::MulAdd(hn::SumOfLanes(kFloats, scale), hn::Set(kFloats, inverse_channels),
                   hn::Set(kFloats, epsilon));
    scale = hn::Div(hn::Set(kFloats, 1), hn::Sqrt(variance));
  }
  for (int c = 0; c < channels; c += kLanes) {
#pragma GCC unroll 7
    for (int i = 0; i < kCount; ++i) {
      hn::StoreU(hn::MulAdd(hn::Mul(hn::Sub(load(i, c), means[i]), scales[i]),
                            hn::LoadU(kFloats, weight + c), hn::LoadU(kFloats, bias + c)),
                 kFloats, pixels + i * channels + c);
    }
  }
}

void apply_layer_norm(float* pixels, int count, int channels, const float* weight,
                      const float* bias, float epsilon) {
  for (; count >= kStripRows; count -= kStripRows, pixels += kStripRows * channels) {
    normalize_pixels<kStripRows>(pixels, channels, weight, bias, epsilon);
  }
  for (; count > 0; --count, pixels += channels) {
    normalize_pixels<1>(pixels, channels, weight, bias, epsilon);
  }
}

}  // namespace
}  // namespace pga::nn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pga::nn {

HWY_EXPORT(convolve_depthwise);
HWY_EXPORT(compute_max_pool_row);
HWY_EXPORT(apply_layer_norm);

void convolve_depthwise(const DepthwiseTile& tile, int first_channel, int end_channel) {
  HWY_DYNAMIC_DISPATCH(convolve_depthwise)(tile, first_channel, end_channel);
}

void compute_max_pool_row(const float* map, int side, int channels, int padding, int y,
                          float* row) {
  HWY_DYNAMIC_DISPATCH(compute_max_pool_row)(map, side, channels, padding, y, row);
}

void apply_layer_norm(float* pixels, int count, int channels, const float* weight,
                      const float* bias, float epsilon) {
  HWY_DYNAMIC_DISPATCH(apply_layer_norm)(pixels, count, channels, weight, bias, epsilon);
}

}  // namespace pga::nn
#endif
