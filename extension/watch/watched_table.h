#pragma once

#include <optional>
#include <string>
#include <vector>

#include "extension/pg/postgres_api.h"

namespace pga::pg {

// The settings of a watch, and its attribute numbers in the table or partition that a trigger fires
// on.
struct WatchedTable {
  std::string watch_id;
  bool is_sync = false;
  bool stores_features = false;
  int top_k = 0;
  int image_column = 0;
  int tags_column = 0;
  std::vector<int> key_columns;  // Empty if the table has no key.
  std::optional<int> words_column;
  bool detects_stale_tags = false;  // False on a catalog from before 0.4.0.
};

// `tag` is the part of the watch's id that its triggers' names contain. Returns nullopt if the
// catalog has no such watch on `relation`, as after a partial restore. Results are cached.
std::optional<WatchedTable> find_watched_table(const std::string& tag, Oid relation);

}  // namespace pga::pg
