#include "image/decode.h"

#include <stdexcept>
#include <utility>

#include "common/text.h"
#include "image/codecs/decoder.h"
#include "image/transform/color.h"
#include "image/transform/orientation.h"

namespace pga::image {

void decode_square(std::string_view bytes, int side, std::span<uint8_t> rgb) {
  if (side < 1 || rgb.size() != size_t{3} * side * side) {
    throw std::invalid_argument(
        format_text("rgb has {} bytes, expected {} x {} x 3", rgb.size(), side, side));
  }
  DecodedImage image = open_decoder(bytes, {side})->decode();
  copy_upright(convert_to_srgb(std::move(image.raster), image.icc_profile), image.orientation, rgb);
}

DecodingCost estimate_decoding_cost(std::string_view bytes, int side) {
  return estimate_cost(*open_decoder(bytes, {side}));
}

}  // namespace pga::image
