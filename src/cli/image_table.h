#pragma once

// Detects the key, image, path, labels and tags columns of a user's table.

#include <optional>
#include <string>
#include <vector>

#include "cli/database.h"

namespace pga::cli {

struct Column {
  std::string name;         // For a function argument such as labels_column.
  std::string quoted_name;  // For SQL text.
  std::string type;         // For a cast.
};

struct ImageTable {
  std::string name;  // Quoted, for SQL text or a regclass argument.
  // The primary key, or else a unique constraint on NOT NULL columns, or else the column `id`.
  std::vector<Column> key;
  std::optional<Column> image;   // The watched bytea, or else `image`, or else the only bytea.
  std::optional<Column> path;    // The column `path`.
  std::optional<Column> labels;  // Human labels: the labelvec `labels`, unless it is watched.
  std::optional<Column> tags;    // Predictions: the watched labelvec, or else `tags`.
  bool is_watched = false;
};

// `name` is in SQL syntax. If it is empty, selects the only watched table that the role can read.
ImageTable find_image_table(Database& database, const std::string& name);

// Throws if `table` has neither a labels nor a tags column.
void check_has_labels_or_tags(const ImageTable& table);

// Returns a select list of the key and path columns. Throws if `table` has neither.
std::string format_identifying_columns(const ImageTable& table);

// Returns the model that writes the tags, as name@version or "imagenet". Returns nullopt if the
// table is not watched or the role does not own it.
std::optional<std::string> get_watch_model(Database& database, const ImageTable& table);

}  // namespace pga::cli
