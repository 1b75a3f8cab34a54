#pragma once

#include <chrono>
#include <future>
#include <string>
#include <unordered_set>
#include <vector>

#include "cli/import/batch_writer.h"
#include "cli/output.h"

namespace pga::cli {

// Inserts rows into a table's columns `path` and `image`. A second thread writes each batch while
// the next is collected, so that no transaction waits for file I/O. Commits at least about once a
// second.
class ImageImporter {
 public:
  // Reads the paths that `table` already has. Rejected rows are added to `file_errors`.
  ImageImporter(Database& database, std::string table, FileErrorLog& file_errors);

  bool is_stored(const std::string& path) const { return stored_paths_.contains(path); }
  int64_t get_inserted_count() const { return inserted_count_; }
  // The rows that another client inserted after the constructor had read the paths.
  int64_t get_duplicate_count() const { return duplicate_count_; }

  // The connection must not be used from the first add() until flush() returns.
  void add(std::string path, std::string image);
  void flush();

 private:
  void start_write();
  void finish_write();

  Database& database_;
  std::string table_;
  FileErrorLog& file_errors_;
  std::unordered_set<std::string> stored_paths_;
  int64_t inserted_count_ = 0;
  int64_t duplicate_count_ = 0;

  std::vector<ImageRow> batch_;
  size_t batch_bytes_ = 0;
  std::chrono::steady_clock::time_point batch_start_time_;
  std::future<std::vector<ImageRow>> pending_write_;  // Last, since its destructor joins.
};

}  // namespace pga::cli
