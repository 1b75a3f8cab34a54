#pragma once

#include <algorithm>
#include <cmath>

namespace pga::image {

// An image's size in pixels. It can be fractional after a codec's scaled decoding, because the last
// column and row then lie partly outside the image.
struct Extent {
  double width;
  double height;
};

// Accepts any arithmetic types.
Extent make_extent(auto width, auto height) {
  return {static_cast<double>(width), static_cast<double>(height)};
}

// The output of resizing: a square of `side` pixels for a backbone or, if `is_preview`, a size with
// the image's aspect ratio that fits in that square.
struct ResizeTarget {
  int side;
  bool is_preview = false;

  struct Size {
    int width;
    int height;
  };

  Size get_output_size(Extent extent) const {
    if (!is_preview) return {side, side};
    const double scale = std::min(1.0, side / std::max(extent.width, extent.height));
    const auto scale_length = [&](double length) {
      return std::max(1, static_cast<int>(std::lround(length * scale)));
    };
    return {scale_length(extent.width), scale_length(extent.height)};
  }

  // The ratio of input size to output size, by which a codec chooses its scaled decoding. Previews
  // tolerate the lower-quality filters of scaled decoding at a smaller ratio than backbones do.
  double get_downscale_factor(Extent extent) const {
    constexpr double kPreviewTolerance = 1.5;
    const auto [shorter, longer] = std::minmax(extent.width, extent.height);
    return (is_preview ? kPreviewTolerance * longer : shorter) / side;
  }
};

}  // namespace pga::image
