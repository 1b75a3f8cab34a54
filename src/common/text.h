#pragma once

// Formatting of values, mostly for error messages.

#include <cstdint>
#include <format>
#include <span>
#include <string>
#include <string_view>

namespace pga {

std::string vformat_text(std::string_view format, std::format_args arguments);

// std::format, with its implementation compiled once. Instantiating it takes seconds for each file.
template <typename... Arguments>
std::string format_text(std::format_string<Arguments...> format, Arguments&&... arguments) {
  return vformat_text(format.get(), std::make_format_args(arguments...));
}

std::string quote_name(std::string_view name);

std::string to_hex(std::string_view bytes);

// "1 label", "2 labels"
std::string format_count(int64_t count, std::string_view noun);

std::string join_text(const auto& items, std::string_view separator, const auto& to_text) {
  std::string list;
  for (const auto& item : items) list.append(list.empty() ? "" : separator).append(to_text(item));
  return list;
}

// "a", "b", "c"
template <typename Names>
std::string quote_names(const Names& names) {
  return join_text(names, ", ", quote_name);
}

// Like quote_names, but truncates a list that is too long for a message.
std::string quote_first_names(std::span<const std::string> names);

}  // namespace pga
