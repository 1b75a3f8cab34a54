#pragma once

// Limits on the size of an image. The extension and the worker check them as well as the engine.

#include <cstddef>
#include <cstdint>
#include <string>

#include "common/error.h"
#include "common/text.h"

namespace pga {

inline constexpr size_t kMaxImageBytes = size_t{256} << 20;
inline constexpr uint64_t kMaxImagePixels = uint64_t{16384} * 16384;
inline constexpr uint32_t kMaxImageSide = 1 << 20;
inline constexpr int kMaxPreviewSide = 4096;

// The size checks throw an Error of class 22, like all errors that are caused by one row's data.
inline void check_image_size(size_t byte_count) {
  if (byte_count <= kMaxImageBytes) return;
  throw Error(
      sqlstate::kDataException,
      format_text("image of {} bytes exceeds the limit of {} MB", byte_count, kMaxImageBytes >> 20),
      "Store a compressed or scaled-down copy of the image.");
}

inline void check_pixel_count(uint32_t width, uint32_t height) {
  const bool has_too_many_pixels = uint64_t{width} * height > kMaxImagePixels;
  if (!has_too_many_pixels && width <= kMaxImageSide && height <= kMaxImageSide) return;
  const std::string limit = has_too_many_pixels
                                ? std::to_string(kMaxImagePixels / 1'000'000) + " megapixels"
                                : std::to_string(kMaxImageSide) + " pixels a side";
  throw Error(sqlstate::kDataException,
              format_text("image of {} x {} exceeds the limit of {}", width, height, limit),
              "Store a scaled-down copy of the image.");
}

inline void check_preview_side(int side) {
  if (side >= 1 && side <= kMaxPreviewSide) return;
  throw Error(sqlstate::kInvalidParameterValue,
              format_text("max_side must be from 1 to {}, not {}", kMaxPreviewSide, side));
}

}  // namespace pga
