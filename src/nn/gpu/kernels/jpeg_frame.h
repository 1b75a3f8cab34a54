#pragma once

// What the JPEG kernels know of one image. The host fills it in, with pointers to device memory.

#include <cstdint>

#include "nn/gpu/kernels/kernel.h"

namespace pga::gpu {

// A canonical Huffman code (ITU-T T.81, annex C). Both arrays are indexed by code length - 1.
struct HuffmanCode {
  uint32_t limits[16];  // The first 16-bit window whose code is longer than this length.
  int32_t offsets[16];  // code + offset = the index of its symbol.
  uint8_t symbols[256];
};

struct JpegPlane {
  HuffmanCode codes[2];      // DC, AC
  uint8_t quantization[64];  // In zigzag order.
  uint8_t* samples;          // Padded to whole MCUs.
  int stride;
};

// 64 quantized DCT coefficients in zigzag order, aligned for 16-byte loads and stores.
struct alignas(16) CoefficientBlock {
  int16_t values[64];
};

struct JpegFrame {
  static constexpr int kPaddingWords = 4;

  int width;
  int height;
  int orientation;  // As EXIF numbers them.
  int plane_count;  // 1 for gray, 3 for YCbCr.
  // Luma blocks of an MCU, which has one block of each chroma plane.
  int luma_columns;
  int luma_rows;
  int mcu_columns;
  int block_count;
  JpegPlane planes[3];

  // The entropy-coded data without stuffed bytes and restart markers, then kPaddingWords of zeros.
  const uint32_t* words;
  const uint32_t* interval_ends;  // The bit offset at which each restart interval ends.
  int interval_count;
  int blocks_per_interval;

  CoefficientBlock* coefficients;  // In the order of the scan.
  uint32_t* resized_rows;          // [height, side] packed RGB: the horizontal pass's output.

  PGA_HOST_DEVICE int count_luma_blocks() const { return luma_columns * luma_rows; }
  PGA_HOST_DEVICE int count_mcu_blocks() const { return count_luma_blocks() + plane_count - 1; }
};

}  // namespace pga::gpu
