#include <webp/decode.h>
#include <webp/demux.h>

#include <string>

#include "image/allocation.h"
#include "image/codecs/decoder.h"
#include "image/codecs/metadata.h"
#include "image/transform/resize.h"
#include "spec/image_limits.h"

namespace pga::image {
namespace {

class WebpDecoder : public Decoder {
 public:
  explicit WebpDecoder(const DecodeRequest& request) : target_(request.target) {
    const WebPData data{reinterpret_cast<const uint8_t*>(request.bytes.data()),
                        request.bytes.size()};
    // The format's size limit is slightly above ours, and libwebp reports a larger size as damage.
    if (request.bytes.substr(12, 4) == "VP8X") {
      check_pixel_count(1 + read_uint(request.bytes, 24, 3, std::endian::little),
                        1 + read_uint(request.bytes, 27, 3, std::endian::little));
    }
    const OutOfMemoryDetector oom_detector;
    file_.reset(WebPDemux(&data));
    if (!file_ || !WebPDemuxGetFrame(file_.get(), 1, &frame_)) {
      oom_detector.throw_if_out_of_memory();
      throw make_damaged_image_error("WebP");
    }
    width_ = WebPDemuxGetI(file_.get(), WEBP_FF_CANVAS_WIDTH);
    height_ = WebPDemuxGetI(file_.get(), WEBP_FF_CANVAS_HEIGHT);
    set_checked_size(width_, height_);
    // An animation's first frame may leave part of the canvas transparent.
    layout_.has_alpha =
        frame_.has_alpha || frame_.width * size_t{1} * frame_.height < width_ * height_;
  }

  // Lossless data, which includes a lossy image's alpha, is first decoded to 32-bit pixels.
  size_t estimate_memory() override {
    WebPBitstreamFeatures features{};
    WebPGetFeatures(frame_.fragment.bytes, frame_.fragment.size, &features);
    constexpr int kLossy = 1;
    const size_t workspace_pixel_bytes = frame_.has_alpha ? 6 : features.format == kLossy ? 0 : 5;
    return (layout_.get_channel_count() + workspace_pixel_bytes) * width_ * height_ +
           kProfileCopies * find_chunk("ICCP").size() +
           RowResizer::estimate_memory(make_extent(width_, height_), target_);
  }

  DecodedImage decode() override {
    const size_t row_bytes = width_ * layout_.get_channel_count();
    const size_t size = row_bytes * height_;
    const ZeroedBuffer canvas(size);
    const size_t frame_offset =
        (frame_.y_offset * width_ + frame_.x_offset) * layout_.get_channel_count();
    const auto decode_into = layout_.has_alpha ? WebPDecodeRGBAInto : WebPDecodeRGBInto;
    const OutOfMemoryDetector oom_detector;
    if (decode_into(frame_.fragment.bytes, frame_.fragment.size, canvas.data() + frame_offset,
                    size - frame_offset, static_cast<int>(row_bytes)) == nullptr) {
      oom_detector.throw_if_out_of_memory();
      throw make_damaged_image_error("WebP");
    }
    return {resize_image(canvas.data(), row_bytes, make_extent(width_, height_), layout_, target_),
            read_exif_orientation(find_chunk("EXIF")), std::string(find_chunk("ICCP"))};
  }

 private:
  std::string_view find_chunk(const char* name) const {
    WebPChunkIterator found{};
    if (!WebPDemuxGetChunk(file_.get(), name, 1, &found)) return {};
    return {reinterpret_cast<const char*>(found.chunk.bytes), found.chunk.size};
  }

  ResizeTarget target_;
  std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)> file_{nullptr, WebPDemuxDelete};
  WebPIterator frame_{};
  size_t width_;
  size_t height_;
  PixelLayout layout_;
};

}  // namespace

std::unique_ptr<Decoder> open_webp(const DecodeRequest& request) {
  return std::make_unique<WebpDecoder>(request);
}

}  // namespace pga::image
