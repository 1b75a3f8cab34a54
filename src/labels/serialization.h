#pragma once

// Reads and writes the numbers in stored values, which are unaligned and in native byte order.

#include <cstring>
#include <string>
#include <string_view>

#include "common/error.h"

namespace pga::labels {

template <typename Number>
Number load_unaligned(const char* address) {
  Number number;
  std::memcpy(&number, address, sizeof number);
  return number;
}

template <typename Number>
Number load_unaligned(std::string_view bytes, std::size_t offset) {
  return load_unaligned<Number>(&bytes[offset]);
}

template <typename Number>
void append_bytes(std::string& bytes, Number number) {
  bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
}

// The message reveals nothing about the value, so that callers can be LEAKPROOF.
[[noreturn, gnu::cold, gnu::noinline]] inline void throw_unknown_format(const char* type) {
  throw Error(sqlstate::kFeatureNotSupported, std::string(type) + " is stored in an unknown format",
              "It may have been written by a newer version of pg_annotate.");
}

}  // namespace pga::labels
