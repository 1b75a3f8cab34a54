#include "image/preview.h"

#include <algorithm>
#include <opencv2/imgcodecs.hpp>

#include "image/codecs/decoder.h"
#include "image/transform/color.h"
#include "image/transform/orientation.h"

namespace pga::image {
namespace {

constexpr int kPreviewQuality = 90;

// Overwrites the samples of `rgb`.
std::string encode_jpeg(const Raster& rgb) {
  for (uint8_t* pixel = rgb.get_row(0); pixel != rgb.get_row(rgb.get_height()); pixel += 3) {
    std::swap(pixel[0], pixel[2]);  // OpenCV expects BGR.
  }
  std::vector<uint8_t> file;
  const cv::Mat pixels(rgb.get_height(), rgb.get_width(), CV_8UC3, rgb.get_row(0));
  if (!cv::imencode(".jpg", pixels, file, {cv::IMWRITE_JPEG_QUALITY, kPreviewQuality})) {
    throw std::bad_alloc();  // The only possible failure for valid 8-bit pixels.
  }
  return {file.begin(), file.end()};
}

}  // namespace

std::string make_preview_jpeg(std::string_view bytes, int max_side) {
  DecodedImage image = open_decoder(bytes, {max_side, /*is_preview=*/true})->decode();
  const Raster stored = convert_to_srgb(std::move(image.raster), image.icc_profile);
  if (image.orientation == 1) return encode_jpeg(stored);
  const Raster upright = is_transposed(image.orientation)
                             ? Raster(stored.get_height(), stored.get_width(), ColorSpace::kRgb)
                             : Raster(stored.get_width(), stored.get_height(), ColorSpace::kRgb);
  copy_upright(stored, image.orientation, upright.get_samples());
  return encode_jpeg(upright);
}

DecodingCost estimate_preview_cost(std::string_view bytes, int max_side) {
  constexpr size_t kBytesPerPixel = 4 * 4;  // Four copies of at most four channels.
  DecodingCost cost = estimate_cost(*open_decoder(bytes, {max_side, /*is_preview=*/true}));
  cost.memory +=
      kBytesPerPixel * std::min<uint64_t>(cost.pixels, uint64_t{1} * max_side * max_side);
  return cost;
}

}  // namespace pga::image
