#pragma once

#include <optional>
#include <string>

#include "cli/command.h"
#include "cli/image_table.h"

namespace pga::cli {

// The table and columns that `train` and `evaluate` read.
struct DatasetOptions {
  std::string table;
  std::optional<std::string> image_column;
  std::optional<std::string> labels_column;

  void add_options(CLI::App& command) {
    add_table_option(command, table);
    command.add_option("--image-column", image_column, "Required if several columns hold images");
    command.add_option("--labels-column", labels_column, "Required if several columns hold labels");
  }

  // Returns a copy with the table's quoted name and the columns that find_image_table() detects.
  // The SQL functions choose the columns that remain unset.
  DatasetOptions resolve_defaults(Database& database) const {
    const ImageTable source = find_image_table(database, table);
    DatasetOptions resolved{source.name, image_column, labels_column};
    if (!image_column && source.image) resolved.image_column = source.image->name;
    // SQL would use the only string column as the labels, even if that is `path`.
    if (!labels_column && (source.labels || source.path)) resolved.labels_column = "labels";
    return resolved;
  }
};

}  // namespace pga::cli
