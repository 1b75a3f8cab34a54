#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/unicode.h"

namespace pga::labels {

// A view of a match key in which ASCII letters may still be uppercase. Most labels are therefore
// their own key, and are stored once. The key ends at the first NUL, if there is one.
class MatchKey {
 public:
  explicit MatchKey(std::string_view text) : text_(text) {}

  // Compares the bytes of the match keys. Returns a negative, zero or positive value.
  int compare(MatchKey other) const {
    for (std::size_t i = 0;; ++i) {
      const int difference = get_byte(i) - other.get_byte(i);
      if (difference != 0 || get_byte(i) == 0) return difference;
    }
  }

  // FNV-1a with MurmurHash3's finalizer. Indexes store these values, so they must never change.
  std::uint32_t hash() const {
    std::uint32_t hash = 0x811C9DC5;
    for (std::size_t i = 0; get_byte(i) != 0; ++i) hash = (hash ^ get_byte(i)) * 0x01000193;
    hash = (hash ^ hash >> 16) * 0x85EBCA6B;
    hash = (hash ^ hash >> 13) * 0xC2B2AE35;
    return hash ^ hash >> 16;
  }

  std::string str() const {
    std::string key(text_.substr(0, text_.find('\0')));
    for (char& c : key) c = to_ascii_lower(c);
    return key;
  }

 private:
  unsigned char get_byte(std::size_t i) const {
    return i < text_.size() ? to_ascii_lower(text_[i]) : 0;
  }

  std::string_view text_;
};

}  // namespace pga::labels
