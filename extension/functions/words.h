#pragma once

// Reads the words (tags or free text) that accompany an image.

#include <optional>
#include <string>
#include <vector>

#include "extension/pg/postgres_api.h"

namespace pga::pg {

// Returns the UTF-8 text form of a scalar, or of each non-NULL element of an array, of any type.
std::vector<std::string> get_text_elements(Datum value, Oid type);

// Returns the member "words_column" of a jsonb object, if it is a string.
std::optional<std::string> find_words_column(Datum jsonb);

}  // namespace pga::pg
