#pragma once

#include "nn/gpu/kernels/jpeg_frame.h"

namespace pga::gpu {

// Dequantizes each block of coefficients and applies the inverse DCT, one thread a block.
struct IdctKernel {
  static constexpr int kMaxThreads = 128;
  static constexpr int kMinBlocksPerSm = 4;
  struct Shared {};
  struct Local {};

  const JpegFrame* frames;
  int frame_count;
  int max_block_count;  // Of any frame.

  PGA_HOST_DEVICE int count_frame_blocks() const {
    return ceil_divide(max_block_count, +kMaxThreads);
  }
  int count_blocks() const { return frame_count * count_frame_blocks(); }
  static int count_threads() { return kMaxThreads; }

  template <typename Block>
  PGA_DEVICE void run(Block& block) const {
    const JpegFrame& frame = frames[block.index / count_frame_blocks()];
    block.run_phase([&](int thread, Local&) {
      const int index = block.index % count_frame_blocks() * kMaxThreads + thread;
      if (index < frame.block_count) transform_block(frame, index);
    });
  }

  // x[n] = sum over k of c(k) X[k] cos((2n + 1) k pi / 16) / 2, with c(0) = 1 / sqrt(2), else 1.
  // Even k are symmetric about the middle and odd k antisymmetric, which halves the products.
  template <int kStride>
  static PGA_DEVICE void transform_line(float* line) {
    // cos(k pi / 16) / 2
    constexpr float k1 = 0.490392640F, k2 = 0.461939766F, k3 = 0.415734806F, k4 = 0.353553391F,
                    k5 = 0.277785117F, k6 = 0.191341716F, k7 = 0.097545161F;
    constexpr float kEven[4][4] = {
        {k4, k2, k4, k6}, {k4, k6, -k4, -k2}, {k4, -k6, -k4, k2}, {k4, -k2, k4, -k6}};
    constexpr float kOdd[4][4] = {
        {k1, k3, k5, k7}, {k3, -k7, -k1, -k5}, {k5, -k1, k7, k3}, {k7, -k5, k3, -k1}};
    float even[4]{};
    float odd[4]{};
    PGA_UNROLL
    for (int n = 0; n < 4; ++n) {
      PGA_UNROLL
      for (int k = 0; k < 4; ++k) {
        even[n] += kEven[n][k] * line[2 * k * kStride];
        odd[n] += kOdd[n][k] * line[(2 * k + 1) * kStride];
      }
    }
    PGA_UNROLL
    for (int n = 0; n < 4; ++n) {
      line[n * kStride] = even[n] + odd[n];
      line[(7 - n) * kStride] = even[n] - odd[n];
    }
  }

  static PGA_DEVICE void transform_block(const JpegFrame& frame, int index) {
    constexpr int kZigzag[64] = {0,  1,  8,  16, 9,  2,  3,  10, 17, 24, 32, 25, 18, 11, 4,  5,
                                 12, 19, 26, 33, 40, 48, 41, 34, 27, 20, 13, 6,  7,  14, 21, 28,
                                 35, 42, 49, 56, 57, 50, 43, 36, 29, 22, 15, 23, 30, 37, 44, 51,
                                 58, 59, 52, 45, 38, 31, 39, 46, 53, 60, 61, 54, 47, 55, 62, 63};
    const int mcu = index / frame.count_mcu_blocks();
    const int mcu_block = index % frame.count_mcu_blocks();
    const int plane_index = device_max(mcu_block - frame.count_luma_blocks() + 1, 0);
    const JpegPlane& plane = frame.planes[plane_index];
    int column = mcu % frame.mcu_columns;
    int row = mcu / frame.mcu_columns;
    if (plane_index == 0) {
      column = column * frame.luma_columns + mcu_block % frame.luma_columns;
      row = row * frame.luma_rows + mcu_block / frame.luma_columns;
    }

    const CoefficientBlock coefficients = frame.coefficients[index];
    float values[64];
    PGA_UNROLL
    for (int i = 0; i < 64; ++i) {
      values[kZigzag[i]] = static_cast<float>(coefficients.values[i] * plane.quantization[i]);
    }
    PGA_UNROLL
    for (int i = 0; i < 8; ++i) transform_line<8>(values + i);
    const int stride = plane.stride;
    auto* output = reinterpret_cast<uint64_t*>(plane.samples) + (row * stride + column);
    PGA_UNROLL
    for (int y = 0; y < 8; ++y) {
      transform_line<1>(values + 8 * y);
      uint64_t samples = 0;
      PGA_UNROLL
      for (int x = 0; x < 8; ++x) {
        samples |= uint64_t{round_to_byte(values[8 * y + x] + 128)} << 8 * x;
      }
      output[y * stride / 8] = samples;
    }
  }
};

}  // namespace pga::gpu
