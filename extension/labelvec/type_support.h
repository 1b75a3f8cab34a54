#pragma once

// Helpers that the functions of labelvec and labelquery share.

#include <algorithm>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "extension/pg/datum.h"

extern "C" {
#include <lib/stringinfo.h>
}

namespace pga::pg {

// The contents of a varlena. Frees the detoasted copy, because sorts and index scans call our
// functions many times in one memory context.
class DetoastedDatum {
 public:
  explicit DetoastedDatum(Datum value) {
    auto* stored = reinterpret_cast<varlena*>(DatumGetPointer(value));
    if (VARATT_IS_COMPRESSED(stored) || VARATT_IS_EXTERNAL(stored)) {
      stored = copy_ = detoast(stored);
    }
    bytes_ = {VARDATA_ANY(stored), VARSIZE_ANY_EXHDR(stored)};
  }
  DetoastedDatum(const DetoastedDatum&) = delete;
  DetoastedDatum& operator=(const DetoastedDatum&) = delete;
  ~DetoastedDatum() {
    if (copy_ != nullptr) pfree(copy_);
  }

  std::string_view get_bytes() const { return bytes_; }

 private:
  static varlena* detoast(varlena* stored);

  varlena* copy_ = nullptr;
  std::string_view bytes_;
};

// Returns a palloc'd copy of `elements`.
template <typename Element>
Element* copy_to_memory_context(const std::vector<Element>& elements) {
  auto* copy =
      call([&] { return static_cast<Element*>(palloc(elements.size() * sizeof(Element))); });
  std::ranges::copy(elements, copy);
  return copy;
}

// Implements an input function. `parse` converts text in the server encoding to the stored form.
// Errors are soft if the caller requests that (pg_input_is_valid, COPY's ON_ERROR).
Datum parse_input_datum(FunctionCallInfo fcinfo,
                        std::string (*parse)(std::string_view server_text));

// The binary forms start with a version byte. Their text is in the client's encoding.
StringInfoData begin_send();
StringInfo begin_receive(FunctionCallInfo fcinfo, const char* type);
std::string receive_text(StringInfo message, int bytes);

// Returns the non-NULL elements of a text[] in UTF-8. Calls `check_count` with each running total.
std::vector<std::string> get_array_strings(Datum text_array, void (*check_count)(std::size_t));
Datum make_text_array_datum(std::span<const std::string> utf8);

}  // namespace pga::pg
