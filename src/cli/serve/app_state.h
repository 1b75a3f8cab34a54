#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "cli/serve/connection_pool.h"
#include "cli/serve/served_table.h"
#include "cli/serve/training_job.h"

namespace pga::cli::serve {

// The state that all requests share. Thread-safe.
class AppState {
 public:
  // `table_name` and `default_model` are the values of --table and --model.
  AppState(const std::string& dsn, const std::string& table_name, std::string default_model)
      : connection_pool(dsn),
        default_model_(std::move(default_model)),
        table_(std::make_shared<ServedTable>(*connection_pool.acquire_connection(), table_name,
                                             default_model_)) {}

  std::shared_ptr<const ServedTable> get_table() const { return table_; }

  // Reads the table's columns and model again, and returns the new snapshot.
  std::shared_ptr<const ServedTable> reload_table(Database& database) {
    auto table = std::make_shared<const ServedTable>(database, get_table()->get_definition().name,
                                                     default_model_);
    table_ = table;
    return table;
  }

  const std::string& get_default_model() const { return default_model_; }

  ConnectionPool connection_pool;
  TrainingJob training_job;

 private:
  std::string default_model_;
  std::atomic<std::shared_ptr<const ServedTable>> table_;
};

}  // namespace pga::cli::serve
