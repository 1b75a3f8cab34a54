#pragma once

// Fast decoding of a large JPEG at 1/8 or 1/4 scale, from the low-frequency coefficients only.

#include <cstddef>
#include <optional>
#include <string_view>

#include "image/raster.h"
#include "image/transform/resize_target.h"

namespace pga::image {

bool is_large_enough_for_reduced_idct(int width, int height, ResizeTarget target);

size_t estimate_reduced_jpeg_memory(int width, int height, ResizeTarget target);

// For YCbCr and grayscale files. Returns nullopt for an unsupported or damaged file; the caller
// then falls back to libjpeg.
std::optional<Raster> decode_reduced_jpeg(std::string_view bytes, ResizeTarget target);

}  // namespace pga::image
