#pragma once

#include <cmath>
#include <cstdint>

#include "nn/gpu/kernels/kernel.h"

namespace pga::gpu {

template <typename Value>
struct alignas(2 * sizeof(Value)) ChannelPair {
  Value first;
  Value second;
};

struct NormShape {
  static constexpr int kMaxThreads = 384;
  static constexpr int kKernelSize = 7;  // Of the depthwise filter.

  static constexpr bool supports_channels(int64_t channels) {
    return channels % 2 == 0 && channels / 2 <= kMaxThreads;
  }

  int image_count;
  int height;
  int width;
  int pair_count;  // Channels / 2.
};

// output = layer_norm(x), or with a filter layer_norm(depthwise(x)); residual = x + residual_bias.
// A thread keeps two channels of a strip of pixels in its registers from the first load to the
// last store. A block's strips are vertically adjacent, so they share most of their input.
// A nonzero kPairCount must equal pair_count. It makes the offset of each load a constant.
template <typename Value, int kPairCount = 0>
struct NormKernel : NormShape {
  using Pair = ChannelPair<Value>;
  using FloatPair = ChannelPair<float>;
  static constexpr int kMinBlocksPerSm = 2;
  static constexpr int kStripWidth = 7;
  static constexpr int kMaxStrips = 8;
  static constexpr int kPartialSums = 6;

  struct alignas(8) Sums {
    float values;
    float squares;
  };
  struct Shared {
    Sums thread_sums[kStripWidth][kMaxThreads + kPartialSums];  // Padded against bank conflicts.
    Sums partial_sums[kMaxStrips][kStripWidth][kPartialSums];
    FloatPair mean_and_scale[kMaxStrips][kStripWidth];
  };
  struct Local {
    FloatPair values[kStripWidth];
    int strip;  // In the block.
    int pair;
    int row;
    int column;
    int64_t offset;  // The index of the first pair, or -1 past the last image.
  };

  const Pair* x;  // [image, row, column, channel]
  const FloatPair* weight;
  const FloatPair* bias;
  float epsilon;
  Pair* output;
  const FloatPair* filter = nullptr;  // [row, column, channel]
  const FloatPair* filter_bias = nullptr;
  const FloatPair* residual_bias = nullptr;
  Pair* residual = nullptr;

  PGA_HOST_DEVICE int count_pairs() const { return kPairCount > 0 ? kPairCount : pair_count; }
  PGA_HOST_DEVICE int count_strip_columns() const {
    return (width + kStripWidth - 1) / kStripWidth;
  }
  PGA_HOST_DEVICE int count_block_strips() const {
    return kMaxThreads / count_pairs() < kMaxStrips ? kMaxThreads / count_pairs() : kMaxStrips;
  }
  int count_blocks() const {
    return (image_count * count_strip_columns() * height - 1) / count_block_strips() + 1;
  }
  int count_threads() const { return count_block_strips() * count_pairs(); }

  template <typename Block>
  PGA_DEVICE void run(Block& block) const {
    Shared& shared = block.shared;
    block.run_phase([&](int thread, Local& local) {
      locate_thread(block.index, thread, local);
      if (local.offset < 0) return;
      filter != nullptr ? convolve_strip(local) : load_strip(local);
      PGA_UNROLL
      for (int i = 0; i < kStripWidth; ++i) {
        const auto [a, b] = local.values[i];
        shared.thread_sums[i][thread] = {a + b, a * a + b * b};
      }
    });
    block.run_phase([&](int, Local& local) {
      for (int task = local.pair; local.offset >= 0 && task < kStripWidth * kPartialSums;
           task += count_pairs()) {
        shared.partial_sums[local.strip][task / kPartialSums][task % kPartialSums] =
            reduce_sums(&shared.thread_sums[task / kPartialSums][local.strip * count_pairs()],
                        task % kPartialSums, count_pairs(), kPartialSums);
      }
    });
    block.run_phase([&](int, Local& local) {
      for (int i = local.pair; local.offset >= 0 && i < kStripWidth; i += count_pairs()) {
        const Sums total = reduce_sums(shared.partial_sums[local.strip][i], 0, kPartialSums, 1);
        const auto channels = static_cast<float>(2 * count_pairs());
        const float mean = total.values / channels;
        const float variance = fmaxf(total.squares / channels - mean * mean, 0);
        shared.mean_and_scale[local.strip][i] = {mean, 1 / sqrtf(variance + epsilon)};
      }
    });
    block.run_phase([&](int, Local& local) {
      if (local.offset >= 0) store_results(shared.mean_and_scale[local.strip], local);
    });
  }

  PGA_DEVICE void locate_thread(int block, int thread, Local& local) const {
    local.strip = thread / count_pairs();
    local.pair = thread % count_pairs();
    const int strip = block * count_block_strips() + local.strip;
    const int64_t image = strip / height / count_strip_columns();
    local.row = strip % height;
    local.column = strip / height % count_strip_columns() * kStripWidth;
    local.offset =
        ((image * height + local.row) * width + local.column) * count_pairs() + local.pair;
    if (image >= image_count) local.offset = -1;
  }

  // Returns the pair `dx` pixels to the right of `strip`, or zeros outside the image.
  PGA_DEVICE FloatPair read_pair(const Pair* strip, int dx, const Local& local) const {
    Pair pair{};  // Only the load is conditional, so that there is no branch between loads.
    if (local.column + dx >= 0 && local.column + dx < width) pair = strip[dx * count_pairs()];
    return {static_cast<float>(pair.first), static_cast<float>(pair.second)};
  }

  PGA_DEVICE void load_strip(Local& local) const {
    PGA_UNROLL
    for (int i = 0; i < kStripWidth; ++i) local.values[i] = read_pair(x + local.offset, i, local);
  }

  PGA_DEVICE void convolve_strip(Local& local) const {
    constexpr int kRadius = kKernelSize / 2;
    PGA_UNROLL
    for (FloatPair& value : local.values) value = filter_bias[local.pair];
    for (int dy = -kRadius; dy <= kRadius; ++dy) {
      if (local.row + dy < 0 || local.row + dy >= height) continue;
      const Pair* strip = x + (local.offset + dy * width * count_pairs());
      const FloatPair* taps = filter + (dy + kRadius) * kKernelSize * count_pairs() + local.pair;
      FloatPair inputs[kStripWidth + kKernelSize - 1];
      PGA_UNROLL
      for (int i = 0; i < kStripWidth + kKernelSize - 1; ++i)
        inputs[i] = read_pair(strip, i - kRadius, local);
      PGA_UNROLL
      for (int tap = 0; tap < kKernelSize; ++tap) {
        const FloatPair tap_weight = taps[tap * count_pairs()];
        PGA_UNROLL
        for (int i = 0; i < kStripWidth; ++i) {
          local.values[i].first += tap_weight.first * inputs[i + tap].first;
          local.values[i].second += tap_weight.second * inputs[i + tap].second;
        }
      }
    }
  }

  static PGA_DEVICE Sums reduce_sums(const Sums* terms, int first, int end, int step) {
    Sums total{0, 0};
    for (int i = first; i < end; i += step) {
      const Sums term = terms[i];
      total = {total.values + term.values, total.squares + term.squares};
    }
    return total;
  }

  PGA_DEVICE void store_results(const FloatPair* mean_and_scale, const Local& local) const {
    const FloatPair gamma = weight[local.pair];
    const FloatPair beta = bias[local.pair];
    FloatPair results[kStripWidth];
    PGA_UNROLL
    for (int i = 0; i < kStripWidth; ++i) {
      const auto [mean, scale] = mean_and_scale[i];
      results[i] = {(local.values[i].first - mean) * scale * gamma.first + beta.first,
                    (local.values[i].second - mean) * scale * gamma.second + beta.second};
    }
    write_strip(results, output + local.offset, local);
    if (residual == nullptr) return;
    const FloatPair residual_beta = residual_bias[local.pair];
    PGA_UNROLL
    for (int i = 0; i < kStripWidth; ++i) {
      const FloatPair input = read_pair(x + local.offset, i, local);
      results[i] = {input.first + residual_beta.first, input.second + residual_beta.second};
    }
    write_strip(results, residual + local.offset, local);
  }

  PGA_DEVICE void write_strip(const FloatPair* values, Pair* strip, const Local& local) const {
    PGA_UNROLL
    for (int i = 0; i < kStripWidth; ++i) {
      const Pair pair{values[i].first, values[i].second};
      if (local.column + i < width) strip[i * count_pairs()] = pair;
    }
  }
};

}  // namespace pga::gpu
