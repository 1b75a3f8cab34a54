#pragma once

// A fast decoder for the most common PNGs: 8-bit samples without palette, color key or interlacing.
// It uses libdeflate, which is faster than libpng's zlib, and vectorized filters.

#include <cstddef>
#include <optional>
#include <string_view>

#include "image/raster.h"
#include "image/transform/alpha.h"
#include "image/transform/resize_target.h"

namespace pga::image {

// libdeflate cannot stream, so larger images are decoded by libpng.
inline constexpr size_t kMaxFastPathPngBytes = size_t{64} << 20;

// Returns nullopt for an unsupported or damaged file; the caller then falls back to libpng.
std::optional<Raster> decode_png_fast(std::string_view file, size_t width, size_t height,
                                      PixelLayout layout, ResizeTarget target);

}  // namespace pga::image
