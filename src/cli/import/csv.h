#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace pga::cli {

struct CsvRow {
  int line_number = 0;
  std::vector<std::string> cells;  // Trimmed, and without trailing empty cells.

  // Empty if `column` is past the last cell.
  std::string_view operator[](size_t column) const {
    return column < cells.size() ? cells[column] : std::string_view();
  }
  std::string format_location() const { return "line " + std::to_string(line_number); }
};

struct CsvFile {
  std::vector<CsvRow> rows;                // Without empty rows.
  std::optional<int> unclosed_quote_line;  // Set if parsing stopped there.
};

// Parses UTF-8 text as RFC 4180, but accepts any `delimiter`, any line ending, and spaces around
// quoted cells.
CsvFile parse_csv(std::string_view text, char delimiter, size_t max_rows = SIZE_MAX);

}  // namespace pga::cli
