#include "image/codecs/decoder.h"

#include <array>
#include <utility>

#include "common/text.h"

namespace pga::image {

std::unique_ptr<Decoder> open_decoder(std::string_view bytes, ResizeTarget target) {
#define PGA_OPEN_FUNCTION(open_function, ...) open_function,
  static constexpr std::array kOpenFunctions{PGA_IMAGE_FORMATS(PGA_OPEN_FUNCTION)};
#undef PGA_OPEN_FUNCTION
  check_image_size(bytes.size());
  const ImageFormat& format = detect_image_format(bytes);
  return kOpenFunctions[&format - get_image_formats().data()]({bytes, format.name, target});
}

DecodingCost estimate_cost(Decoder& decoder) {
  constexpr size_t kTableAndMetadataBytes = size_t{4} << 20;
  return {kTableAndMetadataBytes + decoder.estimate_memory(), decoder.get_pixel_count()};
}

Error make_damaged_image_error(std::string_view format_name, std::string detail) {
  return {sqlstate::kDataException, format_text("{} image is truncated or damaged", format_name),
          "Load it again from the original file.", std::move(detail)};
}

Error make_unsupported_variant_error(std::string_view format_name, std::string detail) {
  return {sqlstate::kDataException, format_text("unsupported kind of {} image", format_name),
          "Convert it to a standard JPEG or PNG first.", std::move(detail)};
}

}  // namespace pga::image
