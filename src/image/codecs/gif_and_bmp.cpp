// GIF and BMP, decoded by OpenCV. It cannot read a header alone, so the headers are parsed here.

#include <opencv2/core/utility.hpp>
#include <opencv2/core/utils/logger.hpp>
#include <opencv2/imgcodecs.hpp>

#include <cstdlib>

#include "image/allocation.h"
#include "image/codecs/decoder.h"
#include "image/codecs/metadata.h"
#include "image/transform/resize.h"
#include "spec/image_limits.h"

namespace pga::image {
namespace {

class OpenCvDecoder : public Decoder {
 public:
  struct Header {
    uint32_t width;
    uint32_t height;
    size_t bytes_per_pixel;  // Allocated by OpenCV.
    std::string_view icc_profile;
  };

  OpenCvDecoder(const DecodeRequest& request, const Header& header)
      : request_(request), header_(header) {
    if (header.width == 0 || header.height == 0) {
      throw make_damaged_image_error(request.format_name);
    }
    set_checked_size(header.width, header.height);
  }

  size_t estimate_memory() override {
    constexpr size_t kGifDictionaryBytes = size_t{10} << 20;
    return kGifDictionaryBytes + header_.bytes_per_pixel * header_.width * header_.height +
           kProfileCopies * header_.icc_profile.size() +
           RowResizer::estimate_memory(make_extent(header_.width, header_.height), request_.target);
  }

  DecodedImage decode() override {
    const cv::Mat pixels = decode_with_opencv();
    const int channel_count = pixels.channels();
    const PixelLayout layout{
        .color_count = channel_count == 1 ? 1 : 3, .has_alpha = channel_count == 4, .is_bgr = true};
    return {.raster = resize_image(pixels.data, pixels.step[0],
                                   make_extent(pixels.cols, pixels.rows), layout, request_.target),
            .icc_profile = std::string(header_.icc_profile)};
  }

 private:
  cv::Mat decode_with_opencv() const {
    const OutOfMemoryDetector oom_detector;
    try {
      const cv::_InputArray input(reinterpret_cast<const uchar*>(request_.bytes.data()),
                                  static_cast<int>(request_.bytes.size()));
      cv::Mat pixels = cv::imdecode(input, cv::IMREAD_UNCHANGED);
      // OpenCV reports most failures only by an empty result.
      CV_Assert(!pixels.empty());
      return pixels;
    } catch (const cv::Exception&) {
      oom_detector.throw_if_out_of_memory();
      throw make_damaged_image_error(request_.format_name);
    }
  }

  DecodeRequest request_;
  Header header_;
};

}  // namespace

std::unique_ptr<Decoder> open_gif(const DecodeRequest& request) {
  const auto read_field = [&](size_t offset) {
    return read_uint(request.bytes, offset, 2, std::endian::little);
  };
  return std::make_unique<OpenCvDecoder>(request,
                                         OpenCvDecoder::Header{read_field(6), read_field(8), 14});
}

std::unique_ptr<Decoder> open_bmp(const DecodeRequest& request) {
  constexpr size_t kInfoOffset = 14;
  constexpr uint32_t kOs2InfoBytes = 12;
  constexpr uint32_t kVersion5InfoBytes = 124;
  const std::string_view info = request.bytes.substr(kInfoOffset);
  const auto read_field = [&](size_t offset, size_t size = 4) {
    return read_uint(info, offset, size, std::endian::little);
  };
  // A negative height means that the top row comes first.
  const auto height = static_cast<uint32_t>(std::abs(int64_t{static_cast<int32_t>(read_field(8))}));
  OpenCvDecoder::Header header{read_field(4), height, 4};
  if (read_field(0) == kOs2InfoBytes) header = {read_field(4, 2), read_field(6, 2), 4};
  if (read_field(0) == kVersion5InfoBytes && read_field(112) > 0 && read_field(112) < info.size() &&
      info.substr(56, 4) == "DEBM") {
    header.icc_profile = info.substr(read_field(112), read_field(116));
  }
  return std::make_unique<OpenCvDecoder>(request, header);
}

void disable_opencv_threads() {
  cv::setNumThreads(0);
  cv::utils::logging::setLogLevel(cv::utils::logging::LOG_LEVEL_SILENT);
}

}  // namespace pga::image
