#include <algorithm>
#include <array>
#include <bit>
#include <span>
#include <string>
#include <vector>

#include "common/text.h"
#include "image/allocation.h"
#include "image/codecs/decoder.h"
#include "image/codecs/samples.h"
#include "image/codecs/tiff_file.h"
#include "image/transform/resize.h"
#include "spec/image_limits.h"

namespace pga::image {
namespace {

// A segment is a tile, or a strip as wide as the image. A band is the segments of all planes that
// cover the same rows.
class TiffDecoder : public Decoder {
 public:
  explicit TiffDecoder(const DecodeRequest& request)
      : file_(request.bytes),
        file_size_(request.bytes.size()),
        target_(request.target),
        width_(file_.get_field<uint32_t>(TIFFTAG_IMAGEWIDTH)),
        height_(file_.get_field<uint32_t>(TIFFTAG_IMAGELENGTH)),
        samples_per_pixel_(file_.get_field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL)),
        is_planar_(file_.get_field<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE) {
    file_.check_success(width_ > 0 && height_ > 0);
    set_checked_size(width_, height_);
    read_sample_type();
    read_layout();
    read_segment_layout();
  }

  size_t estimate_memory() override {
    // Some codecs copy their input, or decode a whole strip or tile into a buffer of their own.
    const size_t full_segment_bytes =
        TIFFIsTiled(get_handle()) ? segment_bytes_ : TIFFStripSize64(get_handle());
    // These codecs allocate a window of the size that the encoder chose.
    const bool has_window =
        get_compression() == COMPRESSION_ZSTD || get_compression() == COMPRESSION_LZMA;
    constexpr size_t kMaxWindowBytes = size_t{128} << 20;
    const size_t codec_bytes = file_size_ + (can_stream_rows() ? 0 : 3 * full_segment_bytes) +
                               (has_window ? kMaxWindowBytes : 0);
    const size_t rgba_bytes = uses_rgba_interface_ ? 4 * width_ * segment_height_ : 0;
    return get_band_bytes() + codec_bytes + rgba_bytes + kProfileCopies * get_icc_profile().size() +
           RowResizer::estimate_memory(make_extent(width_, height_), target_);
  }

  DecodedImage decode() override {
    RowResizer resizer(make_extent(width_, height_), layout_, target_);
    file_.clear_errors();
    if (uses_rgba_interface_) {
      read_with_rgba_interface(resizer);
    } else {
      read_samples(resizer);
    }
    const int orientation = file_.get_field<uint16_t>(TIFFTAG_ORIENTATION);
    return {resizer.finish(), orientation >= 1 && orientation <= 8 ? orientation : 1,
            std::string(get_icc_profile())};
  }

 private:
  TIFF* get_handle() const { return file_.get(); }
  uint16_t get_compression() const { return file_.get_field<uint16_t>(TIFFTAG_COMPRESSION); }
  size_t get_segments_per_band() const { return (width_ + segment_width_ - 1) / segment_width_; }
  size_t get_plane_count() const { return is_planar_ ? stored_channel_count_ : 1; }
  size_t get_band_bytes() const {
    return get_plane_count() * get_segments_per_band() * segment_bytes_;
  }

  bool can_stream_rows() const {
    constexpr uint16_t kStreamingCodecs[] = {COMPRESSION_NONE, COMPRESSION_LZW, COMPRESSION_DEFLATE,
                                             COMPRESSION_ADOBE_DEFLATE, COMPRESSION_PACKBITS};
    return std::ranges::contains(kStreamingCodecs, get_compression());
  }

  void read_sample_type() {
    const auto format = file_.get_field<uint16_t>(TIFFTAG_SAMPLEFORMAT);
    type_ = {format == SAMPLEFORMAT_IEEEFP ? SampleType::kFloat
             : format == SAMPLEFORMAT_INT  ? SampleType::kSigned
                                           : SampleType::kUnsigned,
             file_.get_field<uint16_t>(TIFFTAG_BITSPERSAMPLE)};
    if (!type_.is_supported() || format > SAMPLEFORMAT_VOID) {
      throw make_unsupported_variant_error(
          "TIFF", format_text("SampleFormat {} with {} bits per sample is not supported.", format,
                              type_.bits));
    }
    if (TIFFIsCODECConfigured(get_compression()) == 0) {
      throw make_unsupported_variant_error(
          "TIFF", format_text("Compression {} is not supported.", get_compression()));
    }
  }

  void read_layout() {
    photometric_ = file_.get_field<uint16_t>(
        TIFFTAG_PHOTOMETRIC, samples_per_pixel_ < 3 ? PHOTOMETRIC_MINISBLACK : PHOTOMETRIC_RGB);
    if (photometric_ == PHOTOMETRIC_YCBCR && get_compression() == COMPRESSION_JPEG && !is_planar_) {
      TIFFSetField(get_handle(), TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
      photometric_ = PHOTOMETRIC_RGB;
    }
    const bool has_palette = photometric_ == PHOTOMETRIC_PALETTE;
    const bool is_gray = photometric_ <= PHOTOMETRIC_MINISBLACK;
    const bool is_cmyk = photometric_ == PHOTOMETRIC_SEPARATED;
    uses_rgba_interface_ = !has_palette && !is_gray && !is_cmyk && photometric_ != PHOTOMETRIC_RGB;
    if (uses_rgba_interface_) {
      std::array<char, 1024> reason{};
      if (TIFFRGBAImageOK(get_handle(), reason.data()) == 0) {
        throw make_unsupported_variant_error(
            "TIFF", format_text("PhotometricInterpretation {} is not supported with these samples. "
                                "It may be camera raw data.",
                                photometric_));
      }
      layout_ = {.has_alpha = true, .is_premultiplied = true};
      stored_channel_count_ = samples_per_pixel_;
      return;
    }
    layout_.color_count = is_gray ? 1 : is_cmyk ? 4 : 3;
    const size_t stored_color_count = has_palette ? 1 : layout_.color_count;
    file_.check_success(samples_per_pixel_ >= stored_color_count);
    if (samples_per_pixel_ > stored_color_count) read_alpha_type();
    stored_channel_count_ = stored_color_count + (layout_.has_alpha ? 1 : 0);
    if (has_palette) read_palette();
  }

  // An unspecified extra sample is a mask or another band, as Photoshop writes them. But some
  // programs write RGBA without the ExtraSamples tag, which libtiff also reports as unspecified.
  void read_alpha_type() {
    uint16_t count = 0;
    const uint16_t* extra_types = nullptr;
    TIFFGetFieldDefaulted(get_handle(), TIFFTAG_EXTRASAMPLES, &count, &extra_types);
    const uint16_t extra_type = count > 0 ? extra_types[0] : EXTRASAMPLE_UNSPECIFIED;
    layout_.has_alpha = extra_type != EXTRASAMPLE_UNSPECIFIED ||
                        (layout_.color_count == 3 && samples_per_pixel_ == 4);
    layout_.is_premultiplied = extra_type == EXTRASAMPLE_ASSOCALPHA;
  }

  void read_palette() {
    std::array<const uint16_t*, 3> maps{};
    file_.check_success(type_.bits <= 16 && TIFFGetField(get_handle(), TIFFTAG_COLORMAP,
                                                         maps.data(), &maps[1], &maps[2]) != 0);
    palette_.resize(size_t{1} << type_.bits);
    // Some old encoders write 8-bit values in the 16-bit color map.
    const bool is_16_bit = std::ranges::any_of(maps, [&](const uint16_t* map) {
      return std::ranges::max(std::span(map, palette_.size())) > 255;
    });
    for (size_t i = 0; i < palette_.size(); ++i) {
      for (int c = 0; c < 3; ++c) palette_[i][c] = maps[c][i] >> (is_16_bit ? 8 : 0);
    }
  }

  void read_segment_layout() {
    if (TIFFIsTiled(get_handle())) {
      segment_width_ = file_.get_field<uint32_t>(TIFFTAG_TILEWIDTH);
      segment_height_ = file_.get_field<uint32_t>(TIFFTAG_TILELENGTH);
      check_pixel_count(segment_width_, segment_height_);
      row_bytes_ = TIFFTileRowSize64(get_handle());
      segment_bytes_ = TIFFTileSize64(get_handle());
    } else {
      segment_width_ = width_;
      segment_height_ = std::min<size_t>(height_, file_.get_field<uint32_t>(TIFFTAG_ROWSPERSTRIP));
      row_bytes_ = TIFFScanlineSize64(get_handle());
      segment_bytes_ = TIFFStripSize64(get_handle());
      // Whole strips decode faster, but some files are one strip.
      constexpr size_t kMaxStripBytes = size_t{8} << 20;
      reads_scanlines_ = segment_bytes_ > kMaxStripBytes && can_stream_rows() && !is_planar_ &&
                         !uses_rgba_interface_;
      if (reads_scanlines_) {
        segment_height_ = 1;
        segment_bytes_ = row_bytes_;
      }
    }
    file_.check_success(segment_width_ > 0 && segment_height_ > 0 && segment_bytes_ > 0);
    constexpr size_t kMaxBandBytes = 8 * kMaxImagePixels;
    if (segment_bytes_ > kMaxBandBytes || get_band_bytes() > kMaxBandBytes) {
      throw make_unsupported_variant_error(
          "TIFF", format_text("A row of its strips or tiles exceeds the limit of {} bytes.",
                              kMaxBandBytes));
    }
  }

  void read_segment(uint32_t left, uint32_t top, uint16_t plane, uint8_t* out) {
    if (reads_scanlines_) {
      file_.check_success(TIFFReadScanline(get_handle(), out, top) > 0);
    } else if (TIFFIsTiled(get_handle())) {
      file_.check_success(TIFFReadTile(get_handle(), out, left, top, 0, plane) > 0);
    } else {
      file_.check_success(TIFFReadEncodedStrip(get_handle(),
                                               TIFFComputeStrip(get_handle(), top, plane), out,
                                               -1) > 0);
    }
  }

  void read_samples(RowResizer& resizer) {
    const ZeroedBuffer band(get_band_bytes() + 2);  // unpack_sample reads past the end.
    std::vector<uint8_t> row(width_ * layout_.get_channel_count());
    const size_t plane_bytes = get_segments_per_band() * segment_bytes_;
    for (size_t y = 0; y < height_; ++y) {
      const size_t row_in_band = y % segment_height_;
      for (size_t left = 0; left < width_; left += segment_width_) {
        uint8_t* segment = band.data() + left / segment_width_ * segment_bytes_;
        for (size_t plane = 0; row_in_band == 0 && plane < get_plane_count(); ++plane) {
          read_segment(left, y, plane, segment + plane * plane_bytes);
        }
        convert_row(segment + row_in_band * row_bytes_, plane_bytes,
                    std::min(segment_width_, width_ - left),
                    &row[left * layout_.get_channel_count()]);
      }
      resizer.add_row(row.data());
    }
  }

  // Converts one row of one segment to pixels in `layout_`.
  void convert_row(const uint8_t* in, size_t plane_bytes, size_t pixel_count, uint8_t* out) const {
    const size_t channel_count = layout_.get_channel_count();
    const size_t stride = is_planar_ ? 1 : samples_per_pixel_;
    const auto copy_channel = [&](size_t from, size_t to) {
      const SampleRun run{pixel_count, is_planar_ ? 0 : from, stride, channel_count};
      scale_samples(in + (is_planar_ ? from * plane_bytes : 0), type_, run, out + to);
    };
    if (!palette_.empty()) {
      for (size_t x = 0; x < pixel_count; ++x) {
        std::ranges::copy(palette_[unpack_sample(in, type_.bits, x * stride)],
                          out + x * channel_count);
      }
      if (layout_.has_alpha) copy_channel(1, 3);
    } else if (stride == channel_count) {
      scale_samples(in, type_, {pixel_count * channel_count}, out);
    } else {
      for (size_t c = 0; c < channel_count; ++c) copy_channel(c, c);
    }
    if (photometric_ != PHOTOMETRIC_MINISWHITE && photometric_ != PHOTOMETRIC_SEPARATED) return;
    // In these color spaces 0 is white, so invert. Premultiplied samples are at most alpha.
    for (size_t x = 0; x < pixel_count; ++x, out += channel_count) {
      const int max_level = layout_.is_premultiplied ? out[channel_count - 1] : 255;
      for (int c = 0; c < layout_.color_count; ++c) out[c] = std::max(max_level - out[c], 0);
    }
  }

  // libtiff's RGBA interface converts YCbCr, L*a*b* and LogLuv.
  void read_with_rgba_interface(RowResizer& resizer) {
    static_assert(std::endian::native == std::endian::little,
                  "libtiff pixels are read as RGBA bytes");
    TIFFRGBAImage converter{};
    std::array<char, 1024> reason{};
    const bool is_initialized = TIFFRGBAImageBegin(&converter, get_handle(), 1, reason.data()) != 0;
    if (!is_initialized) {
      throw make_unsupported_variant_error(
          "TIFF",
          format_text("PhotometricInterpretation {} could not be converted to RGB.", photometric_));
    }
    const auto converter_guard = take_ownership(&converter, TIFFRGBAImageEnd);
    converter.req_orientation = converter.orientation;
    const ZeroedBuffer band(4 * width_ * segment_height_);
    for (size_t top = 0; top < height_; top += segment_height_) {
      const size_t row_count = std::min(segment_height_, height_ - top);
      converter.row_offset = static_cast<int>(top);
      file_.check_success(TIFFRGBAImageGet(&converter, reinterpret_cast<uint32_t*>(band.data()),
                                           width_, row_count) != 0);
      for (size_t y = 0; y < row_count; ++y) resizer.add_row(band.data() + 4 * y * width_);
    }
  }

  std::string_view get_icc_profile() const {
    uint32_t size = 0;
    const char* profile = nullptr;
    if (TIFFGetField(get_handle(), TIFFTAG_ICCPROFILE, &size, &profile) == 0) return {};
    return {profile, size};
  }

  TiffFile file_;
  size_t file_size_;
  ResizeTarget target_;
  size_t width_;
  size_t height_;
  size_t samples_per_pixel_;
  bool is_planar_;  // Each channel is stored in a separate plane.
  SampleType type_{};
  uint16_t photometric_ = 0;
  bool uses_rgba_interface_ = false;
  PixelLayout layout_;
  size_t stored_channel_count_ = 0;  // Excludes unused extra samples.
  std::vector<std::array<uint8_t, 3>> palette_;
  bool reads_scanlines_ = false;
  size_t segment_width_ = 0;
  size_t segment_height_ = 0;
  size_t segment_bytes_ = 0;
  size_t row_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Decoder> open_tiff(const DecodeRequest& request) {
  return std::make_unique<TiffDecoder>(request);
}

}  // namespace pga::image
