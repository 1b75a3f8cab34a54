#pragma once

// Thumbnails in a format that every browser can display.

#include <string>
#include <string_view>

#include "image/decode.h"

namespace pga::image {

// Returns a JPEG without metadata: upright, in sRGB, composited onto white, and at most `max_side`
// pixels wide and high. Throws like decode_square.
std::string make_preview_jpeg(std::string_view bytes, int max_side);

DecodingCost estimate_preview_cost(std::string_view bytes, int max_side);

}  // namespace pga::image
