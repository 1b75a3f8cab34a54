#include <opencv2/imgcodecs.hpp>

#include "fuzz/fuzz.h"
#include "image/codecs/jpeg_2000_header.h"
#include "spec/image_limits.h"

namespace pga::fuzz {

std::vector<std::string> make_seeds() {
  std::vector<uchar> bytes;
  cv::imencode(".jp2", cv::Mat::zeros(64, 96, CV_8UC3), bytes);
  const std::string file(bytes.begin(), bytes.end());
  return {file, file.substr(file.find("jp2c") + 4)};
}

void check_input(std::string_view input) {
  const auto header = try_parse([&] { return image::read_jpeg_2000_header(input); });
  if (!header) return;
  const size_t pixel_count = header->width * header->height;
  require(pixel_count > 0 && pixel_count <= kMaxImagePixels, "the size is within the limits");
  require(header->tile_count > 0 && header->tile_count < input.size(), "every tile has its bytes");
}

}  // namespace pga::fuzz
