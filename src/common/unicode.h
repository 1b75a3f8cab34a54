#pragma once

// UTF-8 decoding, character classes and case folding.

#include <cstddef>
#include <string>
#include <string_view>

namespace pga {

struct CodePoint {
  char32_t code;
  std::size_t byte_count;
};

// Requires that `utf8` is not empty. Throws on invalid UTF-8.
CodePoint decode_first_character(std::string_view utf8);

// Unicode's White_Space property.
bool is_whitespace(char32_t code);

// A letter, a digit or a mark.
bool is_word_character(char32_t code);

// Returns the longest prefix of `utf8` in which every code point satisfies `predicate`.
template <typename Predicate>
std::string_view take_prefix_while(std::string_view utf8, Predicate predicate) {
  std::size_t end = 0;
  while (end < utf8.size()) {
    const CodePoint next = decode_first_character(utf8.substr(end));
    if (!predicate(next.code)) break;
    end += next.byte_count;
  }
  return utf8.substr(0, end);
}

std::size_t count_characters(std::string_view utf8);

// Returns the first 40 characters of `utf8` in double quotes, for an error message.
std::string quote_excerpt(std::string_view utf8);

// Returns `utf8` case-folded and normalized to NFKC. Throws on invalid UTF-8.
std::string fold_case(std::string_view utf8);

constexpr char to_ascii_lower(char c) {
  return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
}

}  // namespace pga
