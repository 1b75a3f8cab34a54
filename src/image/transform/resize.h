#pragma once

#include <cstddef>
#include <cstdint>

#include "image/raster.h"
#include "image/transform/alpha.h"
#include "image/transform/resize_target.h"

namespace pga::image {

// Composites an image onto white and resizes it to the target size with Pillow's antialiased
// bicubic filter, which the backbones were trained and are validated with. No OpenCV filter matches
// it. The input is streamed by row, so a codec that can decode rows never holds the whole image.
class RowResizer {
 public:
  RowResizer(Extent extent, PixelLayout layout, ResizeTarget target);

  static size_t estimate_memory(Extent extent, ResizeTarget target);

  // The input extent, rounded up.
  int get_width() const { return band_.get_width(); }
  int get_height() const { return horizontal_output_.get_height(); }

  void add_row(const uint8_t* samples);

  // The buffer for the next row. To avoid a copy, decode opaque RGB or CMYK into it and pass it to
  // add_row.
  uint8_t* get_next_row() const { return band_.get_row(row_count_ % band_.get_height()); }

  // Requires that get_height() rows have been added.
  Raster finish();

 private:
  Extent extent_;
  PixelLayout layout_;
  ResizeTarget::Size size_;
  Raster band_;               // The most recent input rows.
  Raster horizontal_output_;  // Earlier rows, resized horizontally.
  int row_count_ = 0;
};

// The same for an image that is in memory, with a stride of `row_bytes`.
Raster resize_image(const uint8_t* samples, size_t row_bytes, Extent extent, PixelLayout layout,
                    ResizeTarget target);

}  // namespace pga::image
