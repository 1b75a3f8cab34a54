#include <libheif/heif.h>

#include <algorithm>
#include <memory>
#include <new>
#include <string>

#include "image/codecs/decoder.h"
#include "image/codecs/heif_plugin.h"
#include "image/transform/color.h"
#include "image/transform/resize.h"
#include "spec/image_limits.h"

namespace pga::image {
namespace {

void check_status(const heif_error& error, std::string_view format_name) {
  if (error.code == heif_error_Ok) return;
  if (error.subcode == heif_suberror_Security_limit_exceeded) {
    throw make_damaged_image_error(format_name);
  }
  if (error.code == heif_error_Memory_allocation_error) throw std::bad_alloc();
  if (error.code == heif_error_Unsupported_feature ||
      error.code == heif_error_Plugin_loading_error) {
    throw make_unsupported_variant_error(format_name);
  }
  throw make_damaged_image_error(format_name);
}

// A file has an ICC profile, an nclx box that specifies its primaries, or neither.
std::string get_icc_profile(const heif_image_handle* handle, const heif_image* image) {
  std::string profile(heif_image_get_raw_color_profile_size(image), '\0');
  if (!profile.empty()) {
    heif_image_get_raw_color_profile(image, profile.data());
    return profile;
  }
  heif_color_profile_nclx* raw_nclx = nullptr;
  if (heif_image_handle_get_nclx_color_profile(handle, &raw_nclx).code != heif_error_Ok) return {};
  const auto nclx = take_ownership(raw_nclx, heif_nclx_color_profile_free);
  if (nclx->color_primaries != heif_color_primaries_SMPTE_EG_432_1 &&  // Display P3
      nclx->color_primaries != heif_color_primaries_ITU_R_BT_2020_2_and_2100_0) {
    return {};
  }
  return make_icc_profile({{{nclx->color_primary_red_x, nclx->color_primary_red_y},
                            {nclx->color_primary_green_x, nclx->color_primary_green_y},
                            {nclx->color_primary_blue_x, nclx->color_primary_blue_y}}});
}

auto open_primary_image(std::string_view bytes, std::string_view format_name) {
  static const heif_error init_status = [] {
    const heif_error result = heif_init(nullptr);
    register_heif_plugins();
    return result;
  }();
  check_status(init_status, format_name);

  const auto context = take_ownership(heif_context_alloc(), heif_context_free);
  heif_context_set_max_decoding_threads(context.get(), 0);
  heif_security_limits& limits = *heif_context_get_security_limits(context.get());
  limits.max_image_size_pixels = 0;  // Unlimited for now: check_pixel_count reports the size.
  limits.max_memory_block_size = 8 * kMaxImagePixels;
  check_status(heif_context_read_from_memory_without_copy(context.get(), bytes.data(), bytes.size(),
                                                          nullptr),
               format_name);

  heif_image_handle* primary = nullptr;
  check_status(heif_context_get_primary_image_handle(context.get(), &primary), format_name);
  auto handle = take_ownership(primary, heif_image_handle_release);
  check_pixel_count(heif_image_handle_get_width(primary), heif_image_handle_get_height(primary));
  return handle;  // It keeps the context alive.
}

class HeifDecoder : public Decoder {
 public:
  explicit HeifDecoder(const DecodeRequest& request)
      : request_(request), primary_(open_primary_image(request.bytes, request.format_name)) {
    width_ = heif_image_handle_get_ispe_width(primary_.get());
    height_ = heif_image_handle_get_ispe_height(primary_.get());
    set_checked_size(width_, height_);
    heif_image_tiling tiling{};
    check_status(heif_image_handle_get_image_tiling(primary_.get(), 0, &tiling),
                 request.format_name);
    check_pixel_count(tiling.tile_width, tiling.tile_height);
    // A coded image is padded to whole blocks. Alpha is a second coded image, which may be untiled.
    coded_pixels_ = (tiling.tile_width + size_t{128}) * (tiling.tile_height + size_t{128});
    if (has_alpha()) coded_pixels_ = std::max(coded_pixels_, (width_ + 128) * (height_ + 128));
    // A grid or an overlay declares its size a second time, so limit that as well.
    const auto context =
        take_ownership(heif_image_handle_get_context(primary_.get()), heif_context_free);
    heif_context_get_security_limits(context.get())->max_image_size_pixels =
        std::max(coded_pixels_, width_ * height_);
  }

  size_t estimate_memory() override {
    heif_colorspace color_space{};
    heif_chroma chroma{};
    heif_image_handle_get_preferred_decoding_colorspace(primary_.get(), &color_space, &chroma);
    const bool is_high_bit_depth = heif_image_handle_get_luma_bits_per_pixel(primary_.get()) != 8;
    const size_t yuv_pixel_bytes =
        (is_high_bit_depth ? 2 : 1) * ((chroma == heif_chroma_420 ? 2 : 3) + (has_alpha() ? 1 : 0));
    // The codec has up to three copies and libheif one. Then it converts to RGB, which takes one
    // step from 8-bit 4:2:0 and several otherwise.
    const size_t conversion_pixel_bytes = yuv_pixel_bytes == 2 ? 5 : 2 * yuv_pixel_bytes + 7;
    const Extent extent = make_extent(std::max(width_, height_), std::min(width_, height_));
    return std::max((4 * yuv_pixel_bytes + 1) * coded_pixels_ + yuv_pixel_bytes * width_ * height_,
                    conversion_pixel_bytes * width_ * height_) +
           4 * request_.bytes.size() + RowResizer::estimate_memory(extent, request_.target) +
           RowResizer::estimate_memory({extent.height, extent.width}, request_.target);
  }

  DecodedImage decode() override {
    const heif_image_handle* primary = primary_.get();
    const PixelLayout layout{
        .has_alpha = has_alpha(),
        .is_premultiplied = heif_image_handle_is_premultiplied_alpha(primary) != 0};
    const auto options = take_ownership(heif_decoding_options_alloc(), heif_decoding_options_free);
    options->convert_hdr_to_8bit = 1;
    select_heif_plugins(*options,
                        {static_cast<int64_t>(coded_pixels_),
                         request_.target.get_downscale_factor(make_extent(width_, height_)) >= 8});
    heif_image* decoded = nullptr;
    check_status(heif_decode_image(
                     primary, &decoded, heif_colorspace_RGB,
                     layout.has_alpha ? heif_chroma_interleaved_RGBA : heif_chroma_interleaved_RGB,
                     options.get()),
                 request_.format_name);
    const auto image = take_ownership(decoded, heif_image_release);
    // libheif reports a tile that it could not decode as a warning, and leaves it blank.
    if (heif_image_get_decoding_warnings(decoded, 0, nullptr, 0) > 0) {
      throw make_damaged_image_error(request_.format_name);
    }

    int stride = 0;
    const uint8_t* samples =
        heif_image_get_plane_readonly(decoded, heif_channel_interleaved, &stride);
    const Extent extent = make_extent(heif_image_get_width(decoded, heif_channel_interleaved),
                                      heif_image_get_height(decoded, heif_channel_interleaved));
    // libheif has applied the container's rotation. The EXIF orientation only duplicates it.
    return {.raster = resize_image(samples, stride, extent, layout, request_.target),
            .icc_profile = get_icc_profile(primary, decoded)};
  }

 private:
  bool has_alpha() const { return heif_image_handle_has_alpha_channel(primary_.get()) != 0; }

  DecodeRequest request_;
  decltype(open_primary_image({}, {})) primary_;
  size_t width_;  // Before cropping and rotation.
  size_t height_;
  size_t coded_pixels_;  // The maximum size of one coded image.
};

}  // namespace

std::unique_ptr<Decoder> open_heif(const DecodeRequest& request) {
  return std::make_unique<HeifDecoder>(request);
}

}  // namespace pga::image
