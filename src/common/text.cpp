#include "common/text.h"

namespace pga {

std::string vformat_text(std::string_view format, std::format_args arguments) {
  return std::vformat(format, arguments);
}

std::string quote_name(std::string_view name) {
  return '"' + std::string(name) + '"';
}

std::string to_hex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const unsigned char byte : bytes) text += {kDigits[byte >> 4], kDigits[byte & 15]};
  return text;
}

std::string format_count(int64_t count, std::string_view noun) {
  return format_text("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string quote_first_names(std::span<const std::string> names) {
  constexpr size_t kMaxNameCount = 50;
  return names.size() > kMaxNameCount ? quote_names(names.first(kMaxNameCount)) + ", ..."
                                      : quote_names(names);
}

}  // namespace pga
