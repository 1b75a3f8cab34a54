// Extracts the labels from the cells of a CSV or TSV file.

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/import/spreadsheet_layout.h"
#include "common/text.h"
#include "common/unicode.h"

namespace pga::cli {
namespace {

// If the last column holds labels, unquoted delimiters between them yield extra cells, which are
// returned too.
std::vector<std::string_view> get_label_cells(const Spreadsheet& sheet, const CsvRow& row) {
  std::vector<std::string_view> cells;
  cells.reserve(sheet.label_columns.size());
  for (const size_t column : sheet.label_columns) cells.push_back(row[column]);
  const size_t column_count = sheet.header.size();
  if (row.cells.size() <= column_count) return cells;
  if (!std::ranges::contains(sheet.label_columns, column_count - 1)) {
    throw_label_error(format_text("{} has more cells than the header: {}, not {}",
                                  row.format_location(), row.cells.size(), column_count),
                      "Quote a cell that contains the delimiter, or name every column.");
  }
  cells.insert(cells.end(), row.cells.begin() + std::ssize(sheet.header), row.cells.end());
  return cells;
}

// Returns the only separator that occurs within label cells, or an empty string if none does.
std::string detect_label_separator(const Spreadsheet& sheet) {
  std::string separator;
  std::string first_location;
  for (const CsvRow& row : sheet.rows) {
    std::vector<std::string_view> cells = get_label_cells(sheet, row);
    for (const size_t column : sheet.rejected_columns) cells.push_back(row[column]);
    for (const std::string_view cell : cells) {
      for (const char* candidate : {",", ";", "|"}) {
        if (candidate == separator || !cell.contains(candidate)) continue;
        if (!separator.empty()) {
          throw_label_error(
              format_text(R"(labels may be separated by "{}" ({}) or by "{}" ({}: {}))", separator,
                          first_location, candidate, row.format_location(), quote_excerpt(cell)),
              "Select one with --label-separator; it may list both.");
        }
        separator = candidate;
        first_location = row.format_location();
      }
    }
  }
  return separator;
}

// `delimiters` holds the opening and the closing character.
bool is_enclosed(std::string_view text, std::string_view delimiters) {
  return text.size() >= 2 && text.front() == delimiters[0] && text.back() == delimiters[1];
}

// Returns false unless `cell` is a JSON array of labels, or a JSON object of labels and scores.
bool try_add_json_labels(std::string_view cell, float score, LabelEntry& entry) {
  const auto json = nlohmann::json::parse(cell, nullptr, /*allow_exceptions=*/false);
  const auto is_valid_item = [&](const auto& item) {
    return json.is_object() ? item.is_number() : item.is_string();
  };
  if (!json.is_structured() || !std::ranges::all_of(json, is_valid_item)) return false;
  for (const auto& item : json.items()) {
    entry.labels.push_back(json.is_object()
                               ? labels::ScoredLabel{item.key(), score * item.value().get<float>()}
                               : labels::ScoredLabel{item.value().get<std::string>(), score});
  }
  return true;
}

void add_cell_labels(std::string_view cell, const std::string& separators, float score,
                     LabelEntry& entry) {
  // For example ['dog', 'cat'] from Python, or {dog,cat} from PostgreSQL.
  const bool is_list_literal = is_enclosed(cell, "[]") || is_enclosed(cell, "{}");
  if (is_list_literal && try_add_json_labels(cell, score, entry)) return;
  if (is_list_literal) cell = cell.substr(1, cell.size() - 2);
  while (!cell.empty()) {
    const size_t end = std::min(cell.find_first_of(separators), cell.size());
    std::string_view label = labels::trim_whitespace(cell.substr(0, end));
    if (is_list_literal && (is_enclosed(label, "''") || is_enclosed(label, "\"\""))) {
      label = label.substr(1, label.size() - 2);
    }
    if (!is_null_cell(label)) entry.labels.push_back({std::string(label), score});
    cell.remove_prefix(std::min(end + 1, cell.size()));
  }
}

// Returns 0 or 1 from the first non-null score column, or 1 if there is none.
float get_row_score(const Spreadsheet& sheet, const CsvRow& row) {
  for (const size_t column : sheet.score_columns) {
    if (is_null_cell(row[column])) continue;
    if (const auto is_confirmed = parse_boolean_cell(row[column])) return *is_confirmed ? 1 : 0;
    throw_label_error(
        format_text("{} has the {} {}, where 1 confirms and 0 rejects", row.format_location(),
                    sheet.header[column], quote_excerpt(row[column])),
        "To confirm every label, select their column with --labels-column.");
  }
  return 1;
}

}  // namespace

std::vector<LabelEntry> parse_spreadsheet(std::string_view text,
                                          const SpreadsheetOptions& options) {
  const Spreadsheet sheet = detect_layout(text, options);
  const std::string separators =
      (options.separators.empty() ? detect_label_separator(sheet) : options.separators) + "\r\n";
  std::vector<LabelEntry> entries;
  for (const CsvRow& row : sheet.rows) {
    LabelEntry entry{std::string(row[sheet.path_column]), row.format_location()};
    for (const std::string_view cell : get_label_cells(sheet, row)) {
      add_cell_labels(cell, separators, get_row_score(sheet, row), entry);
    }
    for (const size_t column : sheet.rejected_columns) {
      add_cell_labels(row[column], separators, 0, entry);
    }
    for (const size_t column : sheet.boolean_columns) {
      if (const auto is_confirmed = parse_boolean_cell(row[column])) {
        entry.labels.push_back({sheet.header[column], *is_confirmed ? 1.0F : 0.0F});
      }
    }
    if (entry.labels.empty()) continue;
    if (entry.image_name.empty()) {
      throw_label_error(row.format_location() + " has labels but names no image",
                        "Write the image's name in every row, without merged cells.");
    }
    entries.push_back(std::move(entry));
  }
  return entries;
}

}  // namespace pga::cli
