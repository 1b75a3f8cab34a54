// Stubs for the sources that need OpenCV, FFmpeg or libheif, which exceed the GPU bundle's size
// limit.

#include "image/codecs/decoder.h"
#include "image/preview.h"

namespace pga::image {
namespace {

[[noreturn]] void throw_omitted(std::string_view feature) {
  throw Error(sqlstate::kDataException, "the GPU bundle does not support " + std::string(feature));
}

}  // namespace

std::unique_ptr<Decoder> open_bmp(const DecodeRequest& request) {
  throw_omitted(request.format_name);
}

std::unique_ptr<Decoder> open_gif(const DecodeRequest& request) {
  throw_omitted(request.format_name);
}

std::unique_ptr<Decoder> open_heif(const DecodeRequest& request) {
  throw_omitted(request.format_name);
}

std::string make_preview_jpeg(std::string_view /*bytes*/, int /*max_side*/) {
  throw_omitted("previews");
}

DecodingCost estimate_preview_cost(std::string_view /*bytes*/, int /*max_side*/) {
  throw_omitted("previews");
}

void disable_opencv_threads() {}

}  // namespace pga::image
