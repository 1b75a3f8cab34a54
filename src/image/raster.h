#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

namespace pga::image {

// kCmyk samples are inverted, as in JPEG files: 255 means no ink.
enum class ColorSpace { kRgb, kCmyk };

// Opaque, interleaved 8-bit pixels with no padding between rows.
class Raster {
 public:
  // The samples are uninitialized: the caller must write all of them or throw.
  Raster(int width, int height, ColorSpace color_space)
      : width_(width),
        height_(height),
        color_space_(color_space),
        samples_(std::make_unique_for_overwrite<uint8_t[]>(get_row_bytes() * height)) {}

  int get_width() const { return width_; }
  int get_height() const { return height_; }
  ColorSpace get_color_space() const { return color_space_; }
  int get_channel_count() const { return color_space_ == ColorSpace::kCmyk ? 4 : 3; }
  size_t get_row_bytes() const { return static_cast<size_t>(width_) * get_channel_count(); }
  uint8_t* get_row(int y) const { return samples_.get() + y * get_row_bytes(); }
  std::span<uint8_t> get_samples() const { return {samples_.get(), get_row_bytes() * height_}; }

 private:
  int width_;
  int height_;
  ColorSpace color_space_;
  std::unique_ptr<uint8_t[]> samples_;
};

// A decoder's resized output. Orientation and color are corrected afterwards, when that costs less.
struct DecodedImage {
  Raster raster;
  int orientation = 1;  // EXIF orientation, 1 to 8.
  std::string icc_profile = {};
};

}  // namespace pga::image
