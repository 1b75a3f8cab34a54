#include "image/transform/alpha.h"

#include <algorithm>
#include <cstring>

namespace pga::image {
namespace {

template <int... InputChannels>
void composite_channels(const uint8_t* in, PixelLayout layout, int width, uint8_t* out) {
  const int channel_count = layout.get_channel_count();
  for (int x = 0; x < width; ++x, in += channel_count) {
    const int alpha = layout.has_alpha ? in[channel_count - 1] : 255;
    if (alpha == 255) {
      ((*out++ = in[InputChannels]), ...);
      continue;
    }
    const auto blend = [&](int sample) {
      const int foreground = layout.is_premultiplied ? sample : (sample * alpha + 127) / 255;
      return static_cast<uint8_t>(std::min(foreground + 255 - alpha, 255));
    };
    ((*out++ = blend(in[InputChannels])), ...);
  }
}

}  // namespace

void composite_on_white(const uint8_t* in, const PixelLayout& layout, int width, uint8_t* out) {
  if (layout.color_count == 1) {
    composite_channels<0, 0, 0>(in, layout, width, out);
  } else if (layout.is_bgr) {
    composite_channels<2, 1, 0>(in, layout, width, out);
  } else if (!layout.has_alpha) {
    std::memcpy(out, in, static_cast<size_t>(width) * layout.color_count);
  } else if (layout.color_count == 3) {
    composite_channels<0, 1, 2>(in, layout, width, out);
  } else {
    composite_channels<0, 1, 2, 3>(in, layout, width, out);
  }
}

}  // namespace pga::image
