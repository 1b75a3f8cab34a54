#pragma once

// The interface that each image format implements.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "common/error.h"
#include "image/allocation.h"
#include "image/decode.h"
#include "image/raster.h"
#include "image/transform/resize_target.h"
#include "spec/image_formats.h"
#include "spec/image_limits.h"

namespace pga::image {

// An ICC profile is held by the codec, by the DecodedImage, and twice by Little CMS.
inline constexpr size_t kProfileCopies = 4;

struct DecodeRequest {
  std::string_view bytes;
  std::string_view format_name;  // For error messages.
  ResizeTarget target;
};

// A subclass's constructor reads the header, calls set_checked_size, and makes no large allocation.
class Decoder {
 public:
  Decoder() = default;
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  virtual ~Decoder() = default;

  // An upper bound on the peak allocation of decode(), in bytes, excluding the fixed overhead that
  // estimate_cost adds.
  virtual size_t estimate_memory() = 0;

  // Decodes the first frame or page and resizes it to the request's target. Call it at most once.
  virtual DecodedImage decode() = 0;

  uint64_t get_pixel_count() const { return pixel_count_; }

 protected:
  // Throws if the size exceeds the limits.
  void set_checked_size(uint32_t width, uint32_t height) {
    check_pixel_count(width, height);
    pixel_count_ = uint64_t{width} * height;
  }

 private:
  uint64_t pixel_count_ = 0;
};

// Declares open_jpeg, open_png and so on. Each is defined in its format's file.
#define PGA_DECLARE_OPEN_FUNCTION(open_function, ...) \
  std::unique_ptr<Decoder> open_function(const DecodeRequest& request);
PGA_IMAGE_FORMATS(PGA_DECLARE_OPEN_FUNCTION)
#undef PGA_DECLARE_OPEN_FUNCTION

// Detects the format of `bytes` and reads the header.
std::unique_ptr<Decoder> open_decoder(std::string_view bytes, ResizeTarget target);

DecodingCost estimate_cost(Decoder& decoder);

Error make_damaged_image_error(std::string_view format_name, std::string detail = {});
Error make_unsupported_variant_error(std::string_view format_name, std::string detail = {});

}  // namespace pga::image
