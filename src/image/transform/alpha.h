#pragma once

#include <cstdint>

#include "image/raster.h"

namespace pga::image {

// The layout of a codec's interleaved 8-bit samples.
struct PixelLayout {
  int color_count = 3;     // 1 for gray, 3 for RGB or 4 for CMYK
  bool has_alpha = false;  // The alpha sample follows the color samples.
  bool is_premultiplied = false;
  bool is_bgr = false;

  int get_channel_count() const { return color_count + (has_alpha ? 1 : 0); }
  ColorSpace get_color_space() const {
    return color_count == 4 ? ColorSpace::kCmyk : ColorSpace::kRgb;
  }
};

// Composites a row of `width` pixels onto white and writes it as opaque RGB or CMYK.
void composite_on_white(const uint8_t* in, const PixelLayout& layout, int width, uint8_t* out);

}  // namespace pga::image
