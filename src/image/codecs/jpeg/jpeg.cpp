#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <new>
#include <span>
#include <string>
#include <utility>

// jpeglib.h requires <cstdio>, and jerror.h requires jpeglib.h.
#include <jpeglib.h>

#include <jerror.h>

#include "common/text.h"
#include "image/codecs/decoder.h"
#include "image/codecs/jpeg/jpeg_markers.h"
#include "image/codecs/jpeg/jpeg_reduced_idct.h"
#include "image/codecs/metadata.h"
#include "image/transform/color.h"
#include "image/transform/resize.h"
#include "spec/image_limits.h"

namespace pga::image {
namespace {

constexpr int kExifMarker = JPEG_APP0 + 1;
constexpr int kIccMarker = JPEG_APP0 + 2;

class JpegDecoder : public Decoder {
 public:
  explicit JpegDecoder(const DecodeRequest& request) : request_(request) {
    info_.err = jpeg_std_error(&errors_);
    errors_.error_exit = throw_error;
    errors_.emit_message = handle_warning;
    info_.client_data = this;
    jpeg_create_decompress(&info_);
    info_.progress = &progress_;
    jpeg_mem_src(&info_, reinterpret_cast<const unsigned char*>(request.bytes.data()),
                 request.bytes.size());
    jpeg_save_markers(&info_, kExifMarker, 0xFFFF);
    jpeg_save_markers(&info_, kIccMarker, 0xFFFF);
    jpeg_read_header(&info_, TRUE);
    set_checked_size(info_.image_width, info_.image_height);

    if (info_.out_color_space != JCS_CMYK) info_.out_color_space = JCS_RGB;
    // libjpeg's scaled decoding is a lower-quality filter than RowResizer's. Keeping at least twice
    // the output size makes the difference negligible.
    int divisor = 8;
    const double downscale_factor =
        request.target.get_downscale_factor(make_extent(get_width(), get_height()));
    while (divisor > 1 && downscale_factor < 2 * divisor) divisor /= 2;
    info_.scale_num = 1;
    info_.scale_denom = divisor;
    jpeg_calc_output_dimensions(&info_);
    // Lossless files are never scaled.
    const double scale = info_.output_width == info_.image_width ? 1 : divisor;
    extent_ = {get_width() / scale, get_height() / scale};
  }

  size_t estimate_memory() override {
    constexpr size_t kWorkingRows = 256;
    size_t bytes =
        kWorkingRows * info_.output_width + RowResizer::estimate_memory(extent_, request_.target);
    for (const auto& component : std::span(info_.comp_info, info_.num_components)) {
      if (!jpeg_has_multiple_scans(&info_)) break;
      bytes += sizeof(JBLOCK) * (component.width_in_blocks + 3) * (component.height_in_blocks + 3);
    }
    // The reduced IDCT can fall back to libjpeg, so take the maximum of both.
    if (can_use_reduced_idct()) {
      bytes =
          std::max(bytes, estimate_reduced_jpeg_memory(get_width(), get_height(), request_.target));
    }
    for (const auto* marker = info_.marker_list; marker != nullptr; marker = marker->next) {
      bytes += kProfileCopies * (sizeof *marker + marker->data_length);
    }
    return bytes;
  }

  DecodedImage decode() override {
    std::optional<Raster> raster;
    if (can_use_reduced_idct()) raster = decode_reduced_jpeg(request_.bytes, request_.target);
    return {raster ? std::move(*raster) : decode_with_libjpeg(), get_orientation(),
            get_icc_profile()};
  }

  std::optional<SequentialJpeg> to_sequential_jpeg(JpegStructure structure) {
    if (!is_ycbcr_or_gray() || !is_srgb_profile(get_icc_profile())) return std::nullopt;
    return SequentialJpeg{std::move(structure), get_orientation()};
  }

 private:
  int get_width() const { return static_cast<int>(info_.image_width); }
  int get_height() const { return static_cast<int>(info_.image_height); }

  bool is_ycbcr_or_gray() const {
    return info_.jpeg_color_space == JCS_YCbCr || info_.jpeg_color_space == JCS_GRAYSCALE;
  }

  bool can_use_reduced_idct() const {
    return is_ycbcr_or_gray() &&
           is_large_enough_for_reduced_idct(get_width(), get_height(), request_.target);
  }

  Raster decode_with_libjpeg() {
    jpeg_start_decompress(&info_);
    RowResizer resizer(extent_, {.color_count = info_.output_components}, request_.target);
    while (info_.output_scanline < info_.output_height) {
      JSAMPROW row = resizer.get_next_row();
      jpeg_read_scanlines(&info_, &row, 1);
      resizer.add_row(row);
    }
    if (input_ended_ ? !has_all_scans() : has_zero_filled_tail()) {
      throw make_damaged_image_error("JPEG", "Unexpected end of file.");
    }
    return resizer.finish();
  }

  // libjpeg's error_exit callback, which must not return. jpeg_destroy frees all of libjpeg's state
  // and its frames have unwind tables, so an exception can replace longjmp.
  [[noreturn]] static void throw_error(j_common_ptr info) {
    if (info->err->msg_code == JERR_OUT_OF_MEMORY) throw std::bad_alloc();
    char message[JMSG_LENGTH_MAX];
    info->err->format_message(info, message);
    if (info->err->msg_code == JERR_IMAGE_TOO_BIG) {
      const auto& header = static_cast<JpegDecoder*>(info->client_data)->info_;
      check_pixel_count(header.image_width, header.image_height);
    }
    if (info->err->msg_code == JERR_IMAGE_TOO_BIG || info->err->msg_code == JERR_BAD_PRECISION ||
        info->err->msg_code == JERR_SOF_UNSUPPORTED) {
      throw make_unsupported_variant_error("JPEG", std::string(message) + ".");
    }
    throw make_damaged_image_error("JPEG", std::string(message) + ".");
  }

  static void handle_warning(j_common_ptr info, int /*level*/) {
    switch (info->err->msg_code) {
      // After these warnings, libjpeg would continue with filler pixels.
      case JWRN_HIT_MARKER:
      case JWRN_MUST_RESYNC:
      case JWRN_HUFF_BAD_CODE:
      case JWRN_ARITH_BAD_CODE:
        throw_error(info);
      // Acceptable if only the end marker is missing: see has_all_scans.
      case JWRN_JPEG_EOF:
        static_cast<JpegDecoder*>(info->client_data)->input_ended_ = true;
        break;
      default:
        break;
    }
  }

  static void check_scan_count(j_common_ptr info) {
    if (static_cast<JpegDecoder*>(info->client_data)->info_.input_scan_number <= kMaxJpegScans) {
      return;
    }
    throw Error(sqlstate::kDataException,
                format_text("JPEG image exceeds the limit of {} scans", kMaxJpegScans),
                "Re-encode it as a baseline JPEG.");
  }

  // Truncation between two scans, or anywhere in arithmetic-coded data, causes no warning other
  // than JWRN_JPEG_EOF.
  bool has_all_scans() const {
    if (info_.arith_code) return false;
    for (int component = 0; component < info_.num_components; ++component) {
      if (info_.comp_info[component].quant_table == nullptr) return false;
      const auto is_incomplete = [](int missing_bits) { return missing_bits != 0; };
      if (info_.progressive_mode &&
          std::ranges::any_of(info_.coef_bits[component], is_incomplete)) {
        return false;
      }
    }
    return true;
  }

  // An interrupted download can leave a full-length file whose tail is zeros, and zeros are valid
  // entropy-coded data.
  bool has_zero_filled_tail() {
    if (info_.unread_marker != 0 || jpeg_input_complete(&info_)) return false;
    const std::span unread(info_.src->next_input_byte, info_.src->bytes_in_buffer);
    return !unread.empty() && std::ranges::all_of(unread, [](JOCTET byte) { return byte == 0; });
  }

  int get_orientation() const {
    for (const auto* marker = info_.marker_list; marker != nullptr; marker = marker->next) {
      const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
      if (marker->marker == kExifMarker && data.starts_with(kExifPrefix)) {
        return read_exif_orientation(data);
      }
    }
    return 1;
  }

  std::string get_icc_profile() {
    JOCTET* data = nullptr;
    unsigned size = 0;
    if (!jpeg_read_icc_profile(&info_, &data, &size)) return {};
    const std::unique_ptr<JOCTET, decltype(&std::free)> owner(data, std::free);
    return {reinterpret_cast<const char*>(data), size};
  }

  // Destroys the decompressor even if JpegDecoder's constructor throws.
  struct Decompressor : jpeg_decompress_struct {
    Decompressor() : jpeg_decompress_struct{} {}
    Decompressor(const Decompressor&) = delete;
    Decompressor& operator=(const Decompressor&) = delete;
    ~Decompressor() { jpeg_destroy_decompress(this); }
  };

  DecodeRequest request_;
  Extent extent_{};  // After libjpeg's scaling.
  Decompressor info_;
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{.progress_monitor = check_scan_count};
  bool input_ended_ = false;
};

}  // namespace

std::unique_ptr<Decoder> open_jpeg(const DecodeRequest& request) {
  return std::make_unique<JpegDecoder>(request);
}

std::optional<SequentialJpeg> parse_sequential_jpeg(std::string_view bytes) noexcept {
  try {
    check_image_size(bytes.size());
    std::optional<JpegStructure> structure = parse_single_scan_jpeg_markers(bytes);
    if (!structure) return std::nullopt;
    return JpegDecoder({bytes, "JPEG", {1}}).to_sequential_jpeg(std::move(*structure));
  } catch (const std::exception&) {
    return std::nullopt;  // decode_square reports the error.
  }
}

}  // namespace pga::image
