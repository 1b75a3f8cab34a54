#include "common/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <new>

#include "common/error.h"

namespace pga {
namespace {

const utf8proc_uint8_t* as_utf8proc_bytes(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

std::size_t check_utf8proc_result(utf8proc_ssize_t result) {
  if (result == UTF8PROC_ERROR_NOMEM) throw std::bad_alloc();
  if (result < 0) throw Error(sqlstate::kCharacterNotInRepertoire, "label is not valid UTF-8");
  return static_cast<std::size_t>(result);
}

std::string normalize_utf8(std::string_view utf8, int options) {
  utf8proc_uint8_t* mapped = nullptr;
  const std::size_t length = check_utf8proc_result(utf8proc_map(
      as_utf8proc_bytes(utf8), std::ssize(utf8), &mapped, static_cast<utf8proc_option_t>(options)));
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> owner(mapped, std::free);
  return {reinterpret_cast<const char*>(mapped), length};
}

bool is_ascii(char c) {
  return static_cast<unsigned char>(c) < 0x80;
}

}  // namespace

CodePoint decode_first_character(std::string_view utf8) {
  if (is_ascii(utf8.front())) return {static_cast<char32_t>(utf8.front()), 1};
  utf8proc_int32_t code = 0;
  const std::size_t byte_count =
      check_utf8proc_result(utf8proc_iterate(as_utf8proc_bytes(utf8), std::ssize(utf8), &code));
  return {static_cast<char32_t>(code), byte_count};
}

bool is_whitespace(char32_t code) {
  constexpr char32_t kNextLine = 0x85;
  if (code <= kNextLine) return code == ' ' || (code >= '\t' && code <= '\r') || code == kNextLine;
  const utf8proc_category_t category = utf8proc_category(static_cast<utf8proc_int32_t>(code));
  return category == UTF8PROC_CATEGORY_ZS || category == UTF8PROC_CATEGORY_ZL ||
         category == UTF8PROC_CATEGORY_ZP;
}

bool is_word_character(char32_t code) {
  const utf8proc_category_t category = utf8proc_category(static_cast<utf8proc_int32_t>(code));
  return category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NO;
}

std::size_t count_characters(std::string_view utf8) {
  return std::count_if(utf8.begin(), utf8.end(), [](char c) { return (c & 0xC0) != 0x80; });
}

std::string quote_excerpt(std::string_view utf8) {
  int remaining_count = 40;
  const std::string_view prefix =
      take_prefix_while(utf8, [&](char32_t) { return remaining_count-- > 0; });
  return '"' + std::string(prefix) + (prefix.size() < utf8.size() ? "...\"" : "\"");
}

std::string fold_case(std::string_view utf8) {
  if (std::all_of(utf8.begin(), utf8.end(), is_ascii)) {
    std::string lower(utf8);
    for (char& c : lower) c = to_ascii_lower(c);
    return lower;
  }
  // Case folding turns U+0345 from a mark into a letter, so the marks must be reordered first.
  return normalize_utf8(normalize_utf8(utf8, UTF8PROC_COMPAT | UTF8PROC_DECOMPOSE),
                        UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_COMPOSE | UTF8PROC_STABLE);
}

}  // namespace pga
