#pragma once

#include <cstdint>

namespace pga {

// A square feature map, stored as [side, side, channels]. A class token follows as one more pixel.
struct FeatureMapShape {
  int side = 0;
  int channels = 0;
  bool has_class_token = false;

  int get_pixel_count() const { return side * side + (has_class_token ? 1 : 0); }
  int size() const { return get_pixel_count() * channels; }

  // Check this first for a shape from a file: size() can overflow otherwise.
  bool is_within_limits() const {
    return side >= 1 && side <= 1024 && channels >= 1 && channels <= 16384 &&
           int64_t{get_pixel_count()} * channels <= 1 << 26;
  }

  bool operator==(const FeatureMapShape&) const = default;
};

}  // namespace pga
