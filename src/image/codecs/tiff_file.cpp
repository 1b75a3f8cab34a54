#include "image/codecs/tiff_file.h"

#include <cstdio>

#include "image/codecs/decoder.h"

namespace pga::image {

TiffFile::TiffFile(std::string_view bytes) : bytes_(bytes) {
  const auto read = [](thandle_t handle, void* out, tmsize_t size) -> tmsize_t {
    auto& self = *static_cast<TiffFile*>(handle);
    if (self.position_ >= self.bytes_.size()) return 0;
    const size_t copied = self.bytes_.copy(static_cast<char*>(out), size, self.position_);
    self.position_ += copied;
    return static_cast<tmsize_t>(copied);
  };
  const auto seek = [](thandle_t handle, toff_t offset, int whence) -> toff_t {
    auto& self = *static_cast<TiffFile*>(handle);
    if (whence != SEEK_SET) offset += whence == SEEK_END ? self.bytes_.size() : self.position_;
    return self.position_ = offset;
  };
  const auto size = [](thandle_t handle) -> toff_t {
    return static_cast<TiffFile*>(handle)->bytes_.size();
  };
  // libtiff never writes to a mapping.
  const auto map = [](thandle_t handle, void** start, toff_t* length) {
    const std::string_view mapped = static_cast<TiffFile*>(handle)->bytes_;
    *start = const_cast<char*>(mapped.data());
    *length = mapped.size();
    return 1;
  };
  const auto options = take_ownership(TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), handle_error, this);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), handle_warning, this);
  // Mode "O" loads the strip offsets on demand, so that the limits are checked first.
  tiff_.reset(TIFFClientOpenExt(
      "image", "rO", this, read, [](thandle_t, void*, tmsize_t) { return tmsize_t{-1}; }, seek,
      [](thandle_t) { return 0; }, size, map, [](thandle_t, void*, toff_t) {}, options.get()));
  clear_errors();
  check_success(tiff_ != nullptr);
}

void TiffFile::check_success(bool succeeded) const {
  if (succeeded && !has_error_) return;
  oom_detector_.throw_if_out_of_memory();
  throw make_damaged_image_error("TIFF");
}

int TiffFile::handle_error(TIFF* /*tiff*/, void* self, const char* /*module*/,
                           const char* /*format*/, va_list /*arguments*/) {
  static_cast<TiffFile*>(self)->has_error_ = true;
  return 1;
}

// The JPEG, fax and PackBits codecs only warn about truncated or invalid data.
int TiffFile::handle_warning(TIFF* /*tiff*/, void* self, const char* /*module*/, const char* format,
                             va_list arguments) {
  char buffer[200] = "";
  if (std::vsnprintf(buffer, sizeof buffer, format, arguments) < 0) return 1;
  const std::string_view message = buffer;
  for (const char* pattern : {"Premature end", "Premature EOF", "premature end", "bad Huffman",
                              "instead of RST", "Terminating PackBits"}) {
    if (message.contains(pattern)) static_cast<TiffFile*>(self)->has_error_ = true;
  }
  return 1;
}

}  // namespace pga::image
