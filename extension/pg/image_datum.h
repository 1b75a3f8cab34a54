#pragma once

// Access to a bytea that holds an image file, with as little detoasting as possible.

#include <span>
#include <string>
#include <string_view>

#include "extension/pg/postgres_api.h"

namespace pga::pg {

// Returns a varlena as its tuple holds it, header included. For a large one, that is a TOAST
// pointer.
std::string_view get_stored_bytes(Datum value);

// In bytes. Does not detoast the value.
size_t get_image_size(Datum image);

// Returns a key that is equal for two values only if their bytes are. For an out-of-line value it
// is the TOAST pointer, which is unique until VACUUM can remove the value.
std::string get_image_identity(Datum image);

// Detoasts the value into the current memory context. Throws first if it exceeds kMaxImageBytes.
std::string_view get_image_bytes(Datum image);

// Detoasts the value directly into `buffer`, which has get_image_size(image) bytes.
void copy_image(Datum image, std::span<char> buffer);

// Like get_image_bytes(), but frees the detoasted copy when it goes out of scope.
class DetoastedImage {
 public:
  explicit DetoastedImage(Datum image) : image_(image), bytes_(get_image_bytes(image)) {}
  DetoastedImage(const DetoastedImage&) = delete;
  ~DetoastedImage();

  std::string_view get_bytes() const { return bytes_; }

 private:
  Datum image_;
  std::string_view bytes_;
};

}  // namespace pga::pg
