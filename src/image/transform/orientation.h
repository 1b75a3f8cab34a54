#pragma once

#include <cstdint>
#include <span>

#include "image/raster.h"

namespace pga::image {

inline bool is_transposed(int orientation) {
  return orientation >= 5;
}

// Copies an RGB raster to `rgb`, rotated and mirrored as the EXIF `orientation` (1 to 8) specifies.
void copy_upright(const Raster& raster, int orientation, std::span<uint8_t> rgb);

}  // namespace pga::image
