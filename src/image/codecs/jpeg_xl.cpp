#include <jxl/decode_cxx.h>
#include <jxl/encode.h>
#include <malloc.h>

#include <algorithm>
#include <cstdlib>
#include <string>

#include "image/allocation.h"
#include "image/codecs/decoder.h"
#include "image/transform/resize.h"
#include "spec/image_limits.h"

namespace pga::image {
namespace {

// A frame can be far larger than the image, and libjxl can allocate it before reporting its size.
// This allocator limits libjxl to a budget that is derived from the image's size.
struct JpegXlMemoryBudget {
  size_t max_bytes;
  size_t used_bytes = 0;
  bool is_exceeded = false;

  static void* allocate(void* budget, size_t size) {
    auto& self = *static_cast<JpegXlMemoryBudget*>(budget);
    self.is_exceeded =
        self.is_exceeded || size > self.max_bytes || self.used_bytes > self.max_bytes - size;
    void* block = self.is_exceeded ? nullptr : std::malloc(size);
    self.used_bytes += malloc_usable_size(block);
    return block;
  }

  static void release(void* budget, void* block) {
    static_cast<JpegXlMemoryBudget*>(budget)->used_bytes -= malloc_usable_size(block);
    std::free(block);
  }
};

class JpegXlDecoder : public Decoder {
 public:
  explicit JpegXlDecoder(const DecodeRequest& request) : target_(request.target) {
    if (!jxl_) throw std::bad_alloc();
    check_status(JxlDecoderSubscribeEvents(
        jxl_.get(), JXL_DEC_BASIC_INFO | JXL_DEC_COLOR_ENCODING | JXL_DEC_FULL_IMAGE));
    check_status(JxlDecoderSetKeepOrientation(jxl_.get(), JXL_TRUE));
    check_status(JxlDecoderSetInput(
        jxl_.get(), reinterpret_cast<const uint8_t*>(request.bytes.data()), request.bytes.size()));
    JxlDecoderCloseInput(jxl_.get());
    advance_to(JXL_DEC_BASIC_INFO);
    check_status(JxlDecoderGetBasicInfo(jxl_.get(), &info_));
    set_checked_size(info_.xsize, info_.ysize);
    // A frame needs up to three 32-bit copies of the image, and layers need two more. The latter
    // are capped, or the estimate would exclude the largest photos.
    const size_t channel_count = 3 + size_t{info_.num_extra_channels};
    const size_t copy_bytes = 4 * channel_count * (info_.xsize + 64) * (info_.ysize + 64);
    budget_.max_bytes += 3 * copy_bytes + std::min(2 * copy_bytes, size_t{512} << 20);
  }

  size_t estimate_memory() override {
    return budget_.max_bytes + size_t{4} * info_.xsize * info_.ysize +
           RowResizer::estimate_memory(make_extent(info_.xsize, info_.ysize), target_);
  }

  DecodedImage decode() override {
    const PixelLayout layout{.color_count = static_cast<int>(info_.num_color_channels),
                             .has_alpha = info_.alpha_bits > 0,
                             .is_premultiplied = info_.alpha_premultiplied != 0};
    advance_to(JXL_DEC_COLOR_ENCODING);
    std::string profile;
    if (info_.uses_original_profile) {
      profile = get_icc_profile();
    } else {
      request_srgb_output();
    }
    advance_to(JXL_DEC_NEED_IMAGE_OUT_BUFFER);
    const JxlPixelFormat format{static_cast<uint32_t>(layout.get_channel_count()), JXL_TYPE_UINT8};
    const size_t row_bytes = size_t{info_.xsize} * layout.get_channel_count();
    const ZeroedBuffer pixels(row_bytes * info_.ysize);
    check_status(
        JxlDecoderSetImageOutBuffer(jxl_.get(), &format, pixels.data(), row_bytes * info_.ysize));
    advance_to(JXL_DEC_FULL_IMAGE);
    return {resize_image(pixels.data(), row_bytes, make_extent(info_.xsize, info_.ysize), layout,
                         target_),
            info_.orientation, std::move(profile)};
  }

 private:
  void check_status(JxlDecoderStatus status, JxlDecoderStatus expected = JXL_DEC_SUCCESS) const {
    if (status == expected) return;
    if (budget_.is_exceeded) {
      throw make_unsupported_variant_error("JPEG XL", "Its frames are far larger than the image.");
    }
    oom_detector_.throw_if_out_of_memory();
    throw make_damaged_image_error("JPEG XL");
  }

  void advance_to(JxlDecoderStatus event) {
    check_status(JxlDecoderProcessInput(jxl_.get()), event);
  }

  // Lossy files store absolute colors (XYB), which libjxl can render in any color space.
  void request_srgb_output() {
    JxlColorEncoding srgb;
    JxlColorEncodingSetToSRGB(&srgb, info_.num_color_channels == 1);
    check_status(JxlDecoderSetPreferredColorProfile(jxl_.get(), &srgb));
  }

  std::string get_icc_profile() const {
    constexpr auto kTarget = JXL_COLOR_PROFILE_TARGET_DATA;
    size_t size = 0;
    if (JxlDecoderGetICCProfileSize(jxl_.get(), kTarget, &size) != JXL_DEC_SUCCESS) return {};
    std::string profile(size, '\0');
    check_status(JxlDecoderGetColorAsICCProfile(jxl_.get(), kTarget,
                                                reinterpret_cast<uint8_t*>(profile.data()), size));
    return profile;
  }

  ResizeTarget target_;
  OutOfMemoryDetector oom_detector_;
  JpegXlMemoryBudget budget_{.max_bytes = size_t{32} << 20};  // For tables and the ICC profile.
  JxlMemoryManager manager_{&budget_, JpegXlMemoryBudget::allocate, JpegXlMemoryBudget::release};
  JxlDecoderPtr jxl_ = JxlDecoderMake(&manager_);
  JxlBasicInfo info_{.orientation = JXL_ORIENT_IDENTITY};
};

}  // namespace

std::unique_ptr<Decoder> open_jpeg_xl(const DecodeRequest& request) {
  return std::make_unique<JpegXlDecoder>(request);
}

}  // namespace pga::image
