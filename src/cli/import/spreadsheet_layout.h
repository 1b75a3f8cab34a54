#pragma once

// Infers the layout of a CSV or TSV file: its delimiter, its header and the type of each column.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/import/csv.h"
#include "cli/import/label_file.h"

namespace pga::cli {

using ColumnIndices = std::vector<size_t>;

struct Spreadsheet {
  std::vector<std::string> header;
  std::vector<CsvRow> rows;  // The rows below the header.
  size_t path_column = 0;
  ColumnIndices label_columns;     // Each cell is a list of labels that apply.
  ColumnIndices rejected_columns;  // Each cell is a list of labels that do not apply.
  ColumnIndices score_columns;     // Each cell is a Boolean for the row's label_columns.
  ColumnIndices boolean_columns;   // The heading is a label, and each cell is a Boolean for it.
};

Spreadsheet detect_layout(std::string_view text, const SpreadsheetOptions& options);

// True for an empty cell, and for a placeholder such as "N/A".
bool is_null_cell(std::string_view cell);

// Returns nullopt unless `cell` is a spelling of true or false, such as "yes", "x", 1, 0 or -1.
std::optional<bool> parse_boolean_cell(std::string_view cell);

}  // namespace pga::cli
