#pragma once

// Calls to the SQL functions of our types, from fuzz targets that run inside the postgres program.

#include <optional>
#include <string>
#include <string_view>

#include "extension/pg/guard.h"

namespace pga::fuzz {

struct TypeIoFunctions {
  PGFunction in;
  PGFunction out;
  PGFunction receive;
  PGFunction send;
};

// Each returns the stored form, or nullopt if the input is rejected with a non-internal error.
std::optional<std::string> call_with_text(PGFunction function, std::string_view text);
std::optional<std::string> parse_text_form(const TypeIoFunctions& type, std::string_view text);
std::optional<std::string> parse_binary_form(const TypeIoFunctions& type, std::string_view bytes);

// Requires that a value's text and binary forms both read back as the same bytes.
void require_round_trips(const TypeIoFunctions& type, std::string_view stored);

}  // namespace pga::fuzz
