#pragma once

#include <span>
#include <string>

#include "cli/database.h"

namespace pga::cli {

struct ImageRow {
  enum Status { kInserted, kDuplicate, kRejected };

  std::string path;
  std::string image;
  Status status = kInserted;
  std::string error;  // The server's message, if status is kRejected.
};

// Commits the rows whose paths are not in `table`, and sets each row's status. Throws on an error
// that is not caused by a row's values, after committing the rows before the one that raised it.
void write_batch(Database& database, const std::string& table, std::span<ImageRow> rows);

}  // namespace pga::cli
