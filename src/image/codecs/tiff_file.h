#pragma once

#include <tiffio.h>

#include <cstdarg>
#include <memory>
#include <string_view>

#include "image/allocation.h"

namespace pga::image {

// A libtiff handle for the first directory of an in-memory TIFF file.
class TiffFile {
 public:
  explicit TiffFile(std::string_view bytes);
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;
  ~TiffFile() = default;

  TIFF* get() const { return tiff_.get(); }

  // T must be libtiff's type for `tag`.
  template <class T>
  T get_field(uint32_t tag, T default_value = {}) const {
    TIFFGetFieldDefaulted(get(), tag, &default_value);
    return default_value;
  }

  // Throws if `succeeded` is false or an error was recorded. Some codecs report damage only to a
  // handler, and then return success with filler pixels.
  void check_success(bool succeeded) const;

  // Discards recorded errors. Those about tags do not make an image invalid.
  void clear_errors() { has_error_ = false; }

 private:
  static int handle_error(TIFF*, void* self, const char* module, const char* format, va_list);
  static int handle_warning(TIFF*, void* self, const char* module, const char* format, va_list);

  std::string_view bytes_;
  size_t position_ = 0;
  bool has_error_ = false;
  OutOfMemoryDetector oom_detector_;
  std::unique_ptr<TIFF, decltype(&TIFFClose)> tiff_{nullptr, TIFFClose};
};

}  // namespace pga::image
