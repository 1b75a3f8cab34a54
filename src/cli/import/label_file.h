#pragma once

// Readers for label files: CSV, TSV and COCO JSON.

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "common/error.h"
#include "labels/label.h"

namespace pga::cli {

struct LabelEntry {
  std::string image_name;  // As the label file spells it.
  std::string location;    // In the label file, for error messages.
  std::vector<labels::ScoredLabel> labels;
};

// An empty option is inferred from the file. It is an error if that is ambiguous.
struct SpreadsheetOptions {
  std::string encoding = "UTF-8";  // A byte-order mark overrides it.
  std::string path_column;
  std::vector<std::string> labels_columns;
  std::string separators;  // The characters between the labels of one cell.
};

// Parses CSV or TSV. Omits rows without labels.
std::vector<LabelEntry> parse_spreadsheet(std::string_view text, const SpreadsheetOptions& options);

// An image without annotations gets an entry without labels.
std::vector<LabelEntry> parse_coco(std::string_view text);

// Selects the parser by the extension of `path`.
std::vector<LabelEntry> read_label_file(const std::filesystem::path& path,
                                        const SpreadsheetOptions& options);

[[noreturn]] inline void throw_label_error(const std::string& message, const std::string& hint) {
  throw Error(sqlstate::kInvalidParameterValue, message, hint);
}

}  // namespace pga::cli
