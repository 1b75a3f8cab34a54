#pragma once

// Escaping and diagnostics for terminals. Labels and file names are untrusted, and may contain
// escape sequences.

#include <exception>
#include <string>
#include <string_view>

namespace pga::cli {

// Replaces each byte that is not valid UTF-8 with `prefix` and two hexadecimal digits.
std::string escape_invalid_utf8(std::string_view bytes, std::string_view prefix = "\\x");

// Like escape_invalid_utf8(), but also escapes control characters and bidirectional overrides.
std::string escape_for_terminal(std::string_view bytes);

// Returns the number of terminal columns that valid UTF-8 occupies.
size_t get_display_width(std::string_view utf8);

// Erases the progress bar, if standard error is a terminal.
void clear_progress_line();

// Returns the message, followed for an Error by its detail and hint on separate lines.
std::string format_error(const std::exception& error);

// These print on standard error, prefixed with the program's name.
void print_note(std::string_view message);
void print_error(const std::exception& error);

}  // namespace pga::cli
