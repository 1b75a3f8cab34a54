#pragma once

// The CPU's antialiased bicubic filter, in the same two passes with bytes between them.

#include "nn/gpu/kernels/jpeg_frame.h"

namespace pga::gpu {

// Keys's cubic with a = -1/2.
PGA_DEVICE inline float evaluate_cubic(float distance) {
  const float d = fabsf(distance);
  if (d < 1) return (1.5F * d - 2.5F) * d * d + 1;
  return d < 2 ? ((-0.5F * d + 2.5F) * d - 4) * d + 2 : 0;
}

PGA_DEVICE inline uint32_t pack_rgb(float red, float green, float blue) {
  return round_to_byte(red) | round_to_byte(green) << 8 | round_to_byte(blue) << 16;
}

// Returns pixel `index` of the `side` pixels that a line of `length` packed pixels is resized to.
PGA_DEVICE inline uint32_t resample_line(const uint32_t* line, int length, int stride, int index,
                                         int side) {
  const float ratio = static_cast<float>(length) / static_cast<float>(side);
  const float support = fmaxf(ratio, 1);
  const float scale = 1 / support;
  const float center = (static_cast<float>(index) + 0.5F) * ratio - 0.5F;
  const int first = static_cast<int>(fmaxf(ceilf(center - 2 * support), 0));
  const int last = static_cast<int>(fminf(center + 2 * support, static_cast<float>(length - 1)));
  float sums[3]{};
  float total = 0;
  for (int i = first; i <= last; ++i) {
    const float weight = evaluate_cubic((static_cast<float>(i) - center) * scale);
    const uint32_t pixel = line[i * stride];
    total += weight;
    PGA_UNROLL
    for (int c = 0; c < 3; ++c) sums[c] += weight * static_cast<float>(pixel >> 8 * c & 255);
  }
  const float norm = 1 / total;
  return pack_rgb(sums[0] * norm, sums[1] * norm, sums[2] * norm);
}

// Converts a row of a frame's planes to RGB and resizes it into `resized_rows`, one block a row.
struct HorizontalResizeKernel {
  static constexpr int kMaxThreads = 256;
  static constexpr int kMinBlocksPerSm = 6;
  static constexpr int kMaxWidth = 8192;
  struct Shared {
    uint32_t pixels[kMaxWidth];
  };
  struct Local {};

  const JpegFrame* frames;
  int frame_count;
  int max_height;  // Of any frame.
  int side;

  int count_blocks() const { return frame_count * max_height; }
  static int count_threads() { return kMaxThreads; }

  template <typename Block>
  PGA_DEVICE void run(Block& block) const {
    const JpegFrame& frame = frames[block.index / max_height];
    const int row = block.index % max_height;
    if (row >= frame.height) return;
    block.run_phase([&](int thread, Local&) { convert_row(frame, row, thread, block.shared); });
    block.run_phase([&](int thread, Local&) {
      for (int column = thread; column < side; column += kMaxThreads) {
        frame.resized_rows[row * side + column] =
            resample_line(block.shared.pixels, frame.width, 1, column, side);
      }
    });
  }

  // Like libjpeg, it upsamples chroma from the two nearest samples, weighted 3 to 1.
  struct ChromaTaps {
    PGA_DEVICE ChromaTaps(int index, int length, int factor) : near(index), far(index) {
      if (factor == 1) return;
      near = index / 2;
      far = device_min(device_max(near + index % 2 * 2 - 1, 0), (length - 1) / 2);
    }

    int near;
    int far;
  };

  // In sixteenths. These are libjpeg's, which alternate so that ties do not all round up.
  static PGA_DEVICE int get_rounding_bias(const JpegFrame& frame, int row, int column) {
    if (frame.count_luma_blocks() == 4) return 8 - column % 2;
    return 4 + 4 * ((frame.luma_columns == 2 ? column : row) % 2);
  }

  // JFIF's conversion from YCbCr.
  static PGA_DEVICE void convert_row(const JpegFrame& frame, int row, int thread, Shared& shared) {
    const int width = frame.width;
    const uint8_t* luma = frame.planes[0].samples + row * frame.planes[0].stride;
    const ChromaTaps y(row, frame.height, frame.luma_rows);
    for (int column = thread; column < width; column += kMaxThreads) {
      const ChromaTaps x(column, width, frame.luma_columns);
      float chroma[2]{};
      PGA_UNROLL
      for (int i = 0; i < 2; ++i) {
        if (frame.plane_count == 1) break;
        const JpegPlane& plane = frame.planes[i + 1];
        const uint8_t* near = plane.samples + y.near * plane.stride;
        const uint8_t* far = plane.samples + y.far * plane.stride;
        const int sum = 9 * near[x.near] + 3 * (near[x.far] + far[x.near]) + far[x.far];
        chroma[i] = static_cast<float>(((sum + get_rounding_bias(frame, row, column)) >> 4) - 128);
      }
      const auto gray = static_cast<float>(luma[column]);
      shared.pixels[column] =
          pack_rgb(gray + 1.402F * chroma[1], gray - 0.344136F * chroma[0] - 0.714136F * chroma[1],
                   gray + 1.772F * chroma[0]);
    }
  }
};

// Resizes the columns of `resized_rows` into upright side x side images, one block a row.
struct VerticalResizeKernel {
  static constexpr int kMaxThreads = 256;
  static constexpr int kMinBlocksPerSm = 6;
  struct Shared {};
  struct Local {};

  const JpegFrame* frames;
  int frame_count;
  int side;
  uint8_t* images;  // [frame, row, column, color]

  int count_blocks() const { return frame_count * side; }
  static int count_threads() { return kMaxThreads; }

  template <typename Block>
  PGA_DEVICE void run(Block& block) const {
    const JpegFrame& frame = frames[block.index / side];
    const int row = block.index % side;
    uint8_t* image = images + int64_t{3} * (block.index - row) * side;
    block.run_phase([&](int thread, Local&) {
      for (int column = thread; column < side; column += kMaxThreads) {
        const uint32_t pixel =
            resample_line(frame.resized_rows + column, frame.height, side, row, side);
        uint8_t* output = image + 3 * get_upright_index(row, column, frame.orientation);
        PGA_UNROLL
        for (int c = 0; c < 3; ++c) output[c] = pixel >> 8 * c;
      }
    });
  }

  PGA_DEVICE int get_upright_index(int row, int column, int orientation) const {
    if (orientation == 2 || orientation == 3 || orientation >= 7) column = side - 1 - column;
    if (orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7) {
      row = side - 1 - row;
    }
    return orientation >= 5 ? column * side + row : row * side + column;
  }
};

}  // namespace pga::gpu
