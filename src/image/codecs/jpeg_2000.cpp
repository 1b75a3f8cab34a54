#include <openjpeg.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <string>
#include <vector>

#include "image/allocation.h"
#include "image/codecs/decoder.h"
#include "image/codecs/jpeg_2000_header.h"
#include "image/codecs/samples.h"
#include "image/transform/resize.h"

namespace pga::image {
namespace {

class Jpeg2000Decoder : public Decoder {
 public:
  explicit Jpeg2000Decoder(const DecodeRequest& request)
      : request_(request), header_(read_jpeg_2000_header(request.bytes)) {
    set_checked_size(header_.width, header_.height);
    // Lower wavelet resolutions decode much faster. They are shifted by half a pixel, which is
    // negligible at four times the output size.
    const double downscale_factor =
        request.target.get_downscale_factor(make_extent(header_.width, header_.height));
    while (reduction_level_ < header_.max_reduction_level &&
           downscale_factor >= std::exp2(reduction_level_ + 3)) {
      ++reduction_level_;
    }
  }

  size_t estimate_memory() override {
    // OpenJPEG allocates every code block, even those of the resolutions that it skips.
    constexpr size_t kBlockBytes = 1024;
    constexpr size_t kTileBytes = 16 << 10;
    constexpr size_t kSampleBytes = 12;
    return header_.plane_count * kSampleBytes *
               (header_.width * header_.height >> 2 * reduction_level_) +
           kBlockBytes * static_cast<size_t>(header_.max_code_blocks) +
           kTileBytes * header_.tile_count + kProfileCopies * header_.max_profile_bytes +
           2 * request_.bytes.size() + RowResizer::estimate_memory(get_extent(), request_.target);
  }

  DecodedImage decode() override {
    open_codec();
    check_success(opj_decode(codec_.get(), stream_.get(), image_.get()));
    check_success(opj_end_decompress(codec_.get(), stream_.get()));
    const std::span planes(image_->comps, image_->numcomps);
    for (const auto& plane : planes) {
      check_success(plane.data != nullptr && plane.w > 0 && plane.h > 0);
    }

    const int color_count = planes.size() < 3                                             ? 1
                            : planes.size() > 3 && image_->color_space == OPJ_CLRSPC_CMYK ? 4
                                                                                          : 3;
    const bool has_alpha = std::cmp_greater(planes.size(), color_count);
    constexpr int kPremultipliedOpacity = 2;
    const PixelLayout layout{color_count, has_alpha,
                             has_alpha && planes[color_count].alpha == kPremultipliedOpacity};
    RowResizer resizer(get_extent(), layout, request_.target);
    std::vector<uint8_t> row(static_cast<size_t>(resizer.get_width()) * layout.get_channel_count());
    for (int y = 0; y < resizer.get_height(); ++y) {
      for (int c = 0; c < layout.get_channel_count(); ++c) {
        scatter_row(planes[c], y, color_count == 4 && c < 4, std::span(row).subspan(c),
                    layout.get_channel_count());
      }
      if (color_count == 3 && is_ycbcr()) convert_ycbcr(row, layout.get_channel_count());
      resizer.add_row(row.data());
    }
    const auto* profile = reinterpret_cast<const char*>(image_->icc_profile_buf);
    return {resizer.finish(), header_.orientation,
            profile != nullptr ? std::string(profile, image_->icc_profile_len) : ""};
  }

 private:
  void open_codec() {
    codec_ = take_ownership(opj_create_decompress(header_.is_jp2 ? OPJ_CODEC_JP2 : OPJ_CODEC_J2K),
                            opj_destroy_codec);
    opj_dparameters_t parameters;
    opj_set_default_decoder_parameters(&parameters);
    check_success(opj_setup_decoder(codec_.get(), &parameters));
    opj_codec_set_threads(codec_.get(), 0);
    open_stream();
    opj_image_t* image = nullptr;
    const bool header_read = opj_read_header(stream_.get(), codec_.get(), &image) != 0;
    image_.reset(image);
    check_success(header_read);
    check_success(opj_set_decoded_resolution_factor(codec_.get(), reduction_level_));
  }

  void open_stream() {
    stream_ = take_ownership(opj_stream_create(size_t{64} << 10, OPJ_TRUE), opj_stream_destroy);
    opj_stream_set_user_data(stream_.get(), this, nullptr);
    opj_stream_set_user_data_length(stream_.get(), request_.bytes.size());
    opj_stream_set_read_function(stream_.get(), [](void* out, OPJ_SIZE_T size, void* data) {
      auto& self = *static_cast<Jpeg2000Decoder*>(data);
      if (self.position_ >= self.request_.bytes.size()) return ~OPJ_SIZE_T{0};
      size = self.request_.bytes.copy(static_cast<char*>(out), size, self.position_);
      self.position_ += size;
      return size;
    });
    opj_stream_set_skip_function(stream_.get(), [](OPJ_OFF_T size, void* data) {
      static_cast<Jpeg2000Decoder*>(data)->position_ += size;
      return size;
    });
    opj_stream_set_seek_function(stream_.get(), [](OPJ_OFF_T position, void* data) -> OPJ_BOOL {
      static_cast<Jpeg2000Decoder*>(data)->position_ = position;
      return OPJ_TRUE;
    });
  }

  Extent get_extent() const {
    const double scale = 1 << reduction_level_;
    return {static_cast<double>(header_.width) / scale,
            static_cast<double>(header_.height) / scale};
  }

  // A raw codestream specifies no color space, but only chroma is ever subsampled.
  bool is_ycbcr() const {
    return image_->color_space == OPJ_CLRSPC_SYCC || image_->comps[1].dx > image_->comps[0].dx;
  }

  // Writes row `y` of `plane`, scaled to 8 bits, to every `stride`th byte of `out`.
  static void scatter_row(const opj_image_comp_t& plane, uint32_t y, bool is_inverted,
                          std::span<uint8_t> out, size_t stride) {
    const int32_t* row = plane.data + size_t{std::min(y / plane.dy, plane.h - 1)} * plane.w;
    const double level_count = std::ldexp(1, static_cast<int>(plane.prec));
    const double offset = plane.sgnd != 0 ? level_count / 2 : 0;
    const double scale = 255 / (level_count - 1);
    for (uint32_t x = 0; x * stride < out.size(); ++x) {
      const double level = (row[std::min(x / plane.dx, plane.w - 1)] + offset) * scale;
      out[x * stride] = round_to_uint8(static_cast<float>(is_inverted ? 255 - level : level));
    }
  }

  static void convert_ycbcr(std::span<uint8_t> row, size_t channel_count) {
    for (size_t i = 0; i < row.size(); i += channel_count) {
      std::ranges::copy(ycbcr_to_rgb(row[i], row[i + 1], row[i + 2]), &row[i]);
    }
  }

  void check_success(bool succeeded) const {
    if (succeeded) return;
    oom_detector_.throw_if_out_of_memory();
    throw make_damaged_image_error(kJpeg2000Name);
  }

  DecodeRequest request_;
  Jpeg2000Header header_;
  OutOfMemoryDetector oom_detector_;
  size_t position_ = 0;
  uint32_t reduction_level_ = 0;
  std::unique_ptr<opj_stream_t, decltype(&opj_stream_destroy)> stream_{nullptr, nullptr};
  std::unique_ptr<opj_codec_t, decltype(&opj_destroy_codec)> codec_{nullptr, nullptr};
  std::unique_ptr<opj_image_t, decltype(&opj_image_destroy)> image_{nullptr, opj_image_destroy};
};

}  // namespace

std::unique_ptr<Decoder> open_jpeg_2000(const DecodeRequest& request) {
  return std::make_unique<Jpeg2000Decoder>(request);
}

}  // namespace pga::image
