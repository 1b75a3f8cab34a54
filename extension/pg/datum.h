#pragma once

// Conversions between Datums and C++ values. Outside extension/, all text is UTF-8.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "extension/pg/guard.h"

namespace pga::pg {

// Returns the detoasted contents of a varlena, valid until the current memory context is reset.
std::string_view get_bytes(Datum value);
Datum make_bytea_datum(std::string_view bytes);

// For an array of text or bytea. A NULL element becomes nullopt.
std::vector<std::optional<Datum>> get_array_elements(Datum array);

std::string to_utf8(std::string_view server_text);
// Returns a NUL-terminated copy in the current memory context.
char* to_server_encoding(std::string_view utf8);

std::string get_utf8_text(Datum text_value);
Datum make_text_datum(std::string_view utf8);

}  // namespace pga::pg
