#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <thread>

#include "cli/serve/served_table.h"

namespace pga::cli::serve {

// Runs at most one training, on its own thread, so that it continues after the page is closed.
class TrainingJob {
 public:
  // Trains on the human labels, then switches the table's watch to the new model version. Throws
  // if a training is running.
  void start(std::unique_ptr<Database> database, std::shared_ptr<const ServedTable> table);

  void cancel();

  // Returns {is_running, task} with the progress that it reads through `monitor`, or else the last
  // result: {model, warnings}, {stopped} or {error}.
  Json get_status(Database& monitor);

 private:
  std::mutex mutex_;
  std::unique_ptr<Database> database_;  // Null unless a training is running.
  std::atomic<int> backend_pid_ = 0;    // Of the training's transaction, or 0.
  Json last_result_ = Json::object();
  std::jthread thread_;
};

}  // namespace pga::cli::serve
