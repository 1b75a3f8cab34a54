#include "labels/label.h"

#include <functional>

#include "common/error.h"
#include "common/text.h"
#include "common/unicode.h"

namespace pga::labels {
namespace {

Error make_too_long_error(std::string_view label, const std::string& detail) {
  return {sqlstate::kProgramLimitExceeded,
          "label " + quote_excerpt(label) + " is too long",
          {},
          detail};
}

}  // namespace

std::string_view trim_whitespace(std::string_view utf8) {
  utf8.remove_prefix(take_prefix_while(utf8, is_whitespace).size());
  std::size_t end = 0;
  for (std::size_t offset = 0; offset < utf8.size();) {
    const CodePoint next = decode_first_character(utf8.substr(offset));
    offset += next.byte_count;
    if (!is_whitespace(next.code)) end = offset;
  }
  return utf8.substr(0, end);
}

std::string collapse_whitespace(std::string_view utf8) {
  std::string collapsed;
  for (utf8 = trim_whitespace(utf8); !utf8.empty();
       utf8.remove_prefix(take_prefix_while(utf8, is_whitespace).size())) {
    const std::string_view word = take_prefix_while(utf8, std::not_fn(is_whitespace));
    collapsed.append(collapsed.empty() ? "" : " ").append(word);
    utf8.remove_prefix(word.size());
  }
  return collapsed;
}

std::string make_dotted_key(std::string_view utf8) {
  return std::string(trim_whitespace(fold_case(utf8)));
}

std::string remove_i_dots(std::string_view key) {
  constexpr std::string_view kCombiningDot = "\xCC\x87";
  std::string undotted;
  for (const char byte : key) {
    undotted += byte;
    if (undotted.ends_with("i\xCC\x87")) undotted.resize(undotted.size() - kCombiningDot.size());
  }
  return undotted;
}

std::string make_match_key(std::string_view utf8) {
  std::string key = make_dotted_key(utf8);
  return has_dotted_i(key) ? remove_i_dots(key) : std::move(key);
}

std::string make_checked_key(std::string_view label) {
  if (label.size() > kMaxLabelBytes) {
    throw make_too_long_error(label, format_text("It has {} bytes of UTF-8; the limit is {}.",
                                                 label.size(), kMaxLabelBytes));
  }
  if (label.contains('\0')) {
    throw Error(sqlstate::kCharacterNotInRepertoire, "label contains a NUL character");
  }
  std::string key = make_match_key(label);
  if (key.empty()) throw Error(sqlstate::kInvalidParameterValue, "label is blank");
  if (key.size() > kMaxKeyBytes) {
    throw make_too_long_error(
        label, format_text("It has {} bytes after normalization; the limit is {}.", key.size(),
                           kMaxKeyBytes));
  }
  return key;
}

void check_label(std::string_view label) {
  make_checked_key(label);
}

bool is_valid_label(std::string_view utf8) {
  try {
    check_label(utf8);
    return true;
  } catch (const Error&) {
    return false;
  }
}

void check_label_count(std::size_t count) {
  if (count <= kMaxLabelsPerVector) return;
  throw Error(sqlstate::kProgramLimitExceeded,
              "labelvec cannot hold more than " + std::to_string(kMaxLabelsPerVector) + " labels");
}

}  // namespace pga::labels
