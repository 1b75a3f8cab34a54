#pragma once

#include <cstddef>
#include <string_view>

#include "image/codecs/metadata.h"

namespace pga::image {

// Iterates over the chunks of a PNG file, and stops at the first truncated one.
class PngChunkReader {
 public:
  explicit PngChunkReader(std::string_view file) : unread_(file.substr(kSignatureBytes)) {}

  bool advance() {
    const size_t size = kOverheadBytes + read_uint(unread_, 0, 4);
    if (size > unread_.size()) return false;
    chunk_ = unread_.substr(0, size);
    unread_.remove_prefix(size);
    return true;
  }

  bool find_next(std::string_view chunk_type) {
    while (advance()) {
      if (get_type() == chunk_type) return true;
    }
    return false;
  }

  std::string_view get_type() const { return chunk_.substr(4, 4); }
  std::string_view get_data() const { return chunk_.substr(8, chunk_.size() - kOverheadBytes); }
  std::string_view get_checksummed_bytes() const { return chunk_.substr(4, chunk_.size() - 8); }
  uint32_t get_checksum() const { return read_uint(chunk_, chunk_.size() - 4, 4); }

 private:
  static constexpr size_t kSignatureBytes = 8;
  static constexpr size_t kOverheadBytes = 12;

  std::string_view unread_;
  std::string_view chunk_;
};

}  // namespace pga::image
