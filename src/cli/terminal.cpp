#include "cli/terminal.h"

#include <unistd.h>
#include <utf8proc.h>

#include <iostream>
#include <ranges>

#include "common/error.h"
#include "common/text.h"
#include "common/unicode.h"

namespace pga::cli {
namespace {

// Escapes invalid bytes, and the bytes of each code point that `is_allowed` rejects.
std::string escape_bytes(std::string_view bytes, std::string_view prefix,
                         bool (*is_allowed)(int32_t code_point)) {
  std::string escaped;
  while (!bytes.empty()) {
    int32_t code_point = 0;
    const auto size = utf8proc_iterate(reinterpret_cast<const uint8_t*>(bytes.data()),
                                       std::ssize(bytes), &code_point);
    const bool is_verbatim = size > 0 && is_allowed(code_point);
    const std::string_view consumed = bytes.substr(0, is_verbatim ? size : 1);
    escaped += is_verbatim ? std::string(consumed) : std::string(prefix) + to_hex(consumed);
    bytes.remove_prefix(consumed.size());
  }
  return escaped;
}

bool is_safe_for_terminal(int32_t code_point) {
  const bool is_bidi_control = (code_point >= 0x202A && code_point <= 0x202E) ||
                               (code_point >= 0x2066 && code_point <= 0x2069);
  return !is_bidi_control && utf8proc_category(code_point) != UTF8PROC_CATEGORY_CC;
}

}  // namespace

std::string escape_invalid_utf8(std::string_view bytes, std::string_view prefix) {
  return escape_bytes(bytes, prefix, [](int32_t) { return true; });
}

std::string escape_for_terminal(std::string_view bytes) {
  return escape_bytes(bytes, "\\x", is_safe_for_terminal);
}

size_t get_display_width(std::string_view utf8) {
  size_t width = 0;
  while (!utf8.empty()) {
    const auto [code_point, byte_count] = decode_first_character(utf8);
    width += utf8proc_charwidth(static_cast<int32_t>(code_point));
    utf8.remove_prefix(byte_count);
  }
  return width;
}

void clear_progress_line() {
  if (isatty(STDERR_FILENO) != 0) std::cerr << "\r\x1B[K";
}

void print_note(std::string_view message) {
  std::string note;
  for (const auto part : std::views::split(message, '\n')) {
    std::string_view line(part);
    if (line.starts_with('\t')) line.remove_prefix(1);  // libpq indents its hints.
    if (line.empty()) continue;
    note += (note.empty() ? "pg_annotate: " : "  ") + escape_for_terminal(line) + '\n';
  }
  clear_progress_line();
  std::cerr << note;
}

std::string format_error(const std::exception& error) {
  std::string text = error.what();
  if (const auto* sql_error = dynamic_cast<const Error*>(&error)) {
    for (const std::string& line : {sql_error->detail(), sql_error->hint()}) {
      if (!line.empty()) text += '\n' + line;
    }
  }
  return text;
}

void print_error(const std::exception& error) {
  print_note(format_error(error));
}

}  // namespace pga::cli
