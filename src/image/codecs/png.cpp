#include <png.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <string>

#include "image/allocation.h"
#include "image/codecs/decoder.h"
#include "image/codecs/metadata.h"
#include "image/codecs/png_chunks.h"
#include "image/codecs/png_fast_path.h"
#include "image/transform/resize.h"
#include "spec/image_limits.h"

namespace pga::image {
namespace {

class PngDecoder : public Decoder {
 public:
  explicit PngDecoder(const DecodeRequest& request) : request_(request), unread_(request.bytes) {
    if (unread_.size() < 24) throw make_damaged_image_error("PNG");
    if (unread_.substr(12, 4) == "CgBI") {
      throw make_unsupported_variant_error(
          "PNG", "It is in Apple's proprietary CgBI format for iOS applications.");
    }
    if (unread_.substr(12, 4) != "IHDR") throw make_damaged_image_error("PNG");
    width_ = read_uint(unread_, 16, 4);
    height_ = read_uint(unread_, 20, 4);
    if (width_ == 0 || height_ == 0) throw make_damaged_image_error("PNG");
    set_checked_size(width_, height_);
  }
  ~PngDecoder() override { png_destroy_read_struct(&png_, &info_, nullptr); }

  size_t estimate_memory() override {
    constexpr size_t kInterlaceOffset = 28;
    constexpr size_t kWorkingRows = 8;
    const bool is_interlaced = read_uint(request_.bytes, kInterlaceOffset, 1) != 0;
    const size_t pixel_bytes = 4 * width_ * (kWorkingRows + (is_interlaced ? height_ : 0));
    const size_t fast_path_bytes =
        is_within_fast_path_limit() ? request_.bytes.size() + (4 * width_ + 1) * height_ : 0;
    constexpr size_t kMaxDeflateRatio = 1032;
    const size_t profile_bytes =
        std::min(kMaxDeflateRatio * find_chunk("iCCP").size(), kMaxAncillaryChunkBytes);
    return pixel_bytes + fast_path_bytes + kProfileCopies * profile_bytes +
           RowResizer::estimate_memory(make_extent(width_, height_), request_.target);
  }

  DecodedImage decode() override {
    read_info();
    std::optional<Raster> raster;
    if (can_use_fast_path()) {
      raster = decode_png_fast(request_.bytes, width_, height_, get_layout(), request_.target);
    }
    // The eXIf chunk can follow the pixel data, where libpng finds it only if the file is complete.
    return {raster ? std::move(*raster) : decode_with_libpng(),
            read_exif_orientation(find_chunk("eXIf")), get_icc_profile()};
  }

 private:
  static constexpr size_t kMaxAncillaryChunkBytes = size_t{8} << 20;  // Does not apply to IDAT.

  std::string_view find_chunk(std::string_view type) const {
    PngChunkReader chunks(request_.bytes);
    return chunks.find_next(type) ? chunks.get_data() : "";
  }

  PixelLayout get_layout() const {
    const int channel_count = png_get_channels(png_, info_);
    return {.color_count = channel_count < 3 ? 1 : 3, .has_alpha = channel_count % 2 == 0};
  }

  bool is_within_fast_path_limit() const { return 4 * width_ * height_ <= kMaxFastPathPngBytes; }

  bool can_use_fast_path() const {
    return is_within_fast_path_limit() && png_get_bit_depth(png_, info_) == 8 &&
           png_get_color_type(png_, info_) != PNG_COLOR_TYPE_PALETTE &&
           png_get_valid(png_, info_, PNG_INFO_tRNS) == 0 &&
           png_get_interlace_type(png_, info_) == PNG_INTERLACE_NONE;
  }

  Raster decode_with_libpng() {
    png_set_expand(png_);
    png_set_scale_16(png_);
    const int pass_count = png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
    RowResizer resizer(make_extent(width_, height_), get_layout(), request_.target);

    const size_t row_bytes = png_get_rowbytes(png_, info_);
    const size_t buffered_row_count = pass_count > 1 ? height_ : 1;
    const ZeroedBuffer rows(row_bytes * buffered_row_count);
    for (int pass = 1; pass <= pass_count; ++pass) {
      for (size_t y = 0; y < height_; ++y) {
        uint8_t* row = rows.data() + y % buffered_row_count * row_bytes;
        png_read_row(png_, row, nullptr);
        if (pass == pass_count) resizer.add_row(row);
      }
    }
    return resizer.finish();
  }

  void read_info() {
    png_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, throw_error,
                                  [](png_structp, const char*) {});
    info_ = png_create_info_struct(png_);
    if (info_ == nullptr) throw std::bad_alloc();
    png_set_read_fn(png_, this, read_bytes);
    png_set_user_limits(png_, kMaxImageSide, kMaxImageSide);
    png_set_chunk_malloc_max(png_, kMaxAncillaryChunkBytes);
    // libpng would store these chunks at any size, and text can be compressed 1000:1.
    constexpr png_byte kIgnoredChunks[] = "tEXt\0zTXt\0iTXt\0eXIf\0sPLT\0pCAL\0sCAL";
    png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, kIgnoredChunks,
                                sizeof kIgnoredChunks / 5);
    png_read_info(png_, info_);
  }

  // libpng's error callback. As with libjpeg, an exception replaces longjmp.
  [[noreturn]] static void throw_error(png_structp png, const char* message) {
    static_cast<PngDecoder*>(png_get_error_ptr(png))->oom_detector_.throw_if_out_of_memory();
    throw make_damaged_image_error("PNG", std::string(message) + ".");
  }

  static void read_bytes(png_structp png, png_bytep out, size_t size) {
    std::string_view& unread = static_cast<PngDecoder*>(png_get_io_ptr(png))->unread_;
    if (size > unread.size()) throw make_damaged_image_error("PNG", "Unexpected end of file.");
    std::memcpy(out, unread.data(), size);
    unread.remove_prefix(size);
  }

  std::string get_icc_profile() const {
    char* name = nullptr;
    int compression = 0;
    png_bytep profile = nullptr;
    png_uint_32 size = 0;
    if (png_get_iCCP(png_, info_, &name, &compression, &profile, &size) == 0) return {};
    return {reinterpret_cast<const char*>(profile), size};
  }

  DecodeRequest request_;
  std::string_view unread_;
  size_t width_;
  size_t height_;
  OutOfMemoryDetector oom_detector_;
  png_structp png_ = nullptr;
  png_infop info_ = nullptr;
};

}  // namespace

std::unique_ptr<Decoder> open_png(const DecodeRequest& request) {
  return std::make_unique<PngDecoder>(request);
}

}  // namespace pga::image
