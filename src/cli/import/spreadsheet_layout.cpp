#include "cli/import/spreadsheet_layout.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "cli/image_files.h"
#include "common/text.h"

namespace pga::cli {
namespace {

using StringList = std::initializer_list<std::string_view>;

bool is_one_of(std::string_view text, StringList candidates) {
  return std::ranges::contains(candidates, text);
}

// Folds case and removes punctuation, so that "File name" becomes "filename".
std::string normalize_heading(std::string_view heading, std::string_view extra_ignored = "") {
  std::string key = labels::make_match_key(heading);
  const std::string ignored = " _-.:#()\r\n" + std::string(extra_ignored);
  std::erase_if(key, [&](char c) { return ignored.contains(c); });
  return key;
}

// Also removes digits, since label columns may be numbered.
std::string normalize_numbered_heading(std::string_view heading) {
  return normalize_heading(heading, "0123456789");
}

// These rank how likely `heading` names the path column or a label column. 0 means no match.
int rank_path_heading(std::string_view heading, const SpreadsheetOptions& options) {
  const std::string key = normalize_heading(heading);
  if (!options.path_column.empty()) return key == normalize_heading(options.path_column) ? 1 : 0;
  if (is_one_of(key, {"path", "filepath", "imagepath"})) return 4;
  if (is_one_of(key, {"file", "filename", "imagefile", "sourcefile"})) return 3;
  if (is_one_of(key, {"image", "img", "photo", "picture", "imagename", "imageid"})) return 2;
  return is_one_of(key, {"name", "id"}) ? 1 : 0;
}

int rank_label_heading(std::string_view heading) {
  const std::string key = normalize_numbered_heading(heading);
  if (is_one_of(key, {"label", "labels", "labelname"})) return 2;
  return is_one_of(key, {"tag", "tags", "keyword", "keywords", "class", "classes", "classname",
                         "category", "categories"})
             ? 1
             : 0;
}

ColumnIndices filter_columns(const Spreadsheet& sheet, const auto& predicate) {
  return std::views::iota(size_t{0}, sheet.header.size()) | std::views::filter(predicate) |
         std::ranges::to<std::vector>();
}

// Returns the columns that have the highest rank, or none if that is 0.
ColumnIndices find_top_ranked_columns(const Spreadsheet& sheet, const auto& get_rank) {
  int max_rank = 1;
  for (size_t column = 0; column < sheet.header.size(); ++column) {
    max_rank = std::max(max_rank, get_rank(column));
  }
  return filter_columns(sheet, [&](size_t column) { return get_rank(column) == max_rank; });
}

// False for a title row.
bool has_several_cells(const CsvRow& row) {
  return std::ranges::count_if(row.cells, [](const auto& cell) { return !cell.empty(); }) > 1;
}

// The result of parsing the first rows with one delimiter.
struct DelimiterCandidate {
  char delimiter;
  std::optional<CsvRow> header;
  std::optional<CsvRow> first_image_row;
  int score = 0;  // 0 if the rows do not look like a table of images.
};

DelimiterCandidate probe_delimiter(std::string_view text, char delimiter,
                                   const SpreadsheetOptions& options) {
  constexpr size_t kMaxProbedRows = 1000;
  DelimiterCandidate candidate{delimiter};
  int header_rank = 0;
  for (const CsvRow& row : parse_csv(text, delimiter, kMaxProbedRows).rows) {
    if (!has_several_cells(row)) continue;
    if (std::ranges::any_of(row.cells, has_image_extension)) {
      candidate.first_image_row = row;
      break;
    }
    const auto is_path_heading = [&](const auto& cell) {
      return rank_path_heading(cell, options) > 0;
    };
    const int rank = 1 + (std::ranges::any_of(row.cells, is_path_heading) ? 2 : 0) +
                     (std::ranges::any_of(row.cells, rank_label_heading) ? 1 : 0);
    // If no row has a known heading, the last row above the images is the likeliest header.
    if (rank > header_rank || header_rank == 1) {
      header_rank = rank;
      candidate.header = row;
    }
  }
  candidate.score = (header_rank > 2 ? header_rank : 0) + (candidate.first_image_row ? 1 : 0);
  return candidate;
}

std::string format_headings(const Spreadsheet& sheet, const ColumnIndices& columns) {
  return join_text(columns, ", ", [&](size_t column) { return quote_name(sheet.header[column]); });
}

size_t find_path_column(const Spreadsheet& sheet, const std::optional<CsvRow>& first_image_row,
                        const SpreadsheetOptions& options) {
  const ColumnIndices columns = find_top_ranked_columns(sheet, [&](size_t column) {
    constexpr int kImageNameBonus = 10;  // Outranks every heading.
    const bool has_image_name = options.path_column.empty() && first_image_row &&
                                has_image_extension((*first_image_row)[column]);
    return rank_path_heading(sheet.header[column], options) +
           (has_image_name ? kImageNameBonus : 0);
  });
  if (columns.size() == 1) return columns.front();
  throw_label_error(columns.empty()
                        ? "no column names the images, among " + quote_names(sheet.header)
                        : "several columns may name the images: " + format_headings(sheet, columns),
                    "Select one with --path-column.");
}

bool is_boolean_column(const Spreadsheet& sheet, size_t column) {
  return std::ranges::all_of(sheet.rows, [&](const CsvRow& row) {
    return is_null_cell(row[column]) || parse_boolean_cell(row[column]).has_value();
  });
}

// Throws if at least half of the cells are Booleans, but not all. Otherwise one invalid cell would
// turn a Boolean column into a column of the labels "1" and "0".
void check_boolean_outliers(const Spreadsheet& sheet, size_t column) {
  int64_t boolean_surplus = 0;
  const CsvRow* first_outlier = nullptr;
  for (const CsvRow& row : sheet.rows) {
    if (is_null_cell(row[column])) continue;
    const bool is_boolean = parse_boolean_cell(row[column]).has_value();
    boolean_surplus += is_boolean ? 1 : -1;
    if (!is_boolean && first_outlier == nullptr) first_outlier = &row;
  }
  if (first_outlier == nullptr || boolean_surplus < 0) return;
  throw_label_error(
      format_text("{} has {} in the column {}, whose other cells are yes or no",
                  first_outlier->format_location(), quote_name((*first_outlier)[column]),
                  quote_name(sheet.header[column])),
      "Correct it. If the cells are labels, select the column with --labels-column.");
}

void select_label_columns(Spreadsheet& sheet, const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    const ColumnIndices columns = filter_columns(sheet, [&](size_t column) {
      return normalize_heading(sheet.header[column]) == normalize_heading(name);
    });
    if (columns.empty()) {
      throw_label_error("it has no column " + quote_name(name),
                        "Its columns are " + quote_names(sheet.header) + ".");
    }
    for (const size_t column : columns) {
      const bool is_boolean = rank_label_heading(name) == 0 && is_boolean_column(sheet, column);
      (is_boolean ? sheet.boolean_columns : sheet.label_columns).push_back(column);
    }
  }
}

void detect_label_columns(Spreadsheet& sheet) {
  constexpr const char* kHint = "Select them with --labels-column, once for each column.";
  const std::vector<std::string>& header = sheet.header;
  const auto find_columns = [&](StringList headings) {
    return filter_columns(sheet, [&](size_t column) {
      return is_one_of(normalize_heading(header[column]), headings);
    });
  };
  sheet.label_columns = find_top_ranked_columns(
      sheet, [&](size_t column) { return rank_label_heading(header[column]); });
  if (!sheet.label_columns.empty()) {
    const std::string first_heading = normalize_numbered_heading(header[sheet.label_columns[0]]);
    for (const size_t column : sheet.label_columns) {
      if (normalize_numbered_heading(header[column]) == first_heading) continue;
      throw_label_error(
          "several columns may hold the labels: " + format_headings(sheet, sheet.label_columns),
          kHint);
    }
    sheet.rejected_columns = find_columns({"rejected"});
    sheet.score_columns = find_columns({"score", "confidence"});
    return;
  }
  const ColumnIndices candidates = filter_columns(sheet, [&](size_t column) {
    return column != sheet.path_column && !is_one_of(normalize_heading(header[column]), {"", "id"});
  });
  for (const size_t column : candidates) check_boolean_outliers(sheet, column);
  const auto is_boolean = [&](size_t column) { return is_boolean_column(sheet, column); };
  if (!candidates.empty() && std::ranges::all_of(candidates, is_boolean)) {
    sheet.boolean_columns = candidates;
  } else if (candidates.size() == 1) {
    sheet.label_columns = candidates;
  } else {
    throw_label_error("it is not clear which column holds the labels, among " + quote_names(header),
                      kHint);
  }
}

}  // namespace

Spreadsheet detect_layout(std::string_view text, const SpreadsheetOptions& options) {
  const std::array candidates{
      probe_delimiter(text, '\t', options), probe_delimiter(text, ',', options),
      probe_delimiter(text, ';', options), probe_delimiter(text, '|', options)};
  const DelimiterCandidate& best =
      *std::ranges::max_element(candidates, {}, &DelimiterCandidate::score);
  CsvFile csv = parse_csv(text, best.delimiter);
  if (csv.unclosed_quote_line) {
    throw_label_error(format_text("a quote on line {} is not closed", *csv.unclosed_quote_line),
                      "Close it, or double a quote that is inside quotes.");
  }
  if (best.score == 0) {
    throw_label_error("found no column of images beside one of labels",
                      "Add a header such as path,labels, or select a column with --path-column.");
  }
  Spreadsheet sheet{.rows = std::move(csv.rows)};
  if (best.header) {
    sheet.header = best.header->cells;
    // Concatenated files repeat their header.
    std::erase_if(sheet.rows, [&](const CsvRow& row) {
      return row.line_number <= best.header->line_number || row.cells == sheet.header;
    });
  } else {
    for (const CsvRow& row : sheet.rows) {
      if (row.cells.size() <= 2) continue;
      throw_label_error(format_text("{} has {} columns, not 2, and no header says what they hold",
                                    row.format_location(), row.cells.size()),
                        "Add a first line such as path,labels.");
    }
    const bool has_labels_first =
        best.first_image_row && !has_image_extension((*best.first_image_row)[0]);
    sheet.header = {"path", "labels"};
    if (has_labels_first) std::ranges::reverse(sheet.header);
  }
  sheet.path_column = find_path_column(sheet, best.first_image_row, options);
  if (options.labels_columns.empty()) {
    detect_label_columns(sheet);
  } else {
    select_label_columns(sheet, options.labels_columns);
  }
  return sheet;
}

bool is_null_cell(std::string_view cell) {
  return is_one_of(cell,
                   {"", "-", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "\\N"});
}

std::optional<bool> parse_boolean_cell(std::string_view cell) {
  std::string key = labels::make_match_key(cell);
  if (is_one_of(key, {"x", "y", "yes", "true", "✓", "✔"})) return true;
  if (is_one_of(key, {"n", "no", "false"})) return false;
  std::ranges::replace(key, ',', '.');  // A decimal comma.
  char* end = nullptr;
  const double number = std::strtod(key.c_str(), &end);
  if (key.empty() || *end != '\0' || (number != 0 && std::abs(number) != 1)) return std::nullopt;
  return number == 1;
}

}  // namespace pga::cli
