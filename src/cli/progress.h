#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "cli/database.h"

namespace pga::cli {

// A bar with the rate and the remaining time, drawn on standard error if that is a terminal.
class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  // `rate` is in items per second, and defaults to `done_count` over the time since construction.
  void update(const std::string& label, int64_t done_count, int64_t total_count,
              std::optional<double> rate = {});
  // `task` is a row of annotate.progress.
  void update(const Json& task);

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point start_time_ = Clock::now();
  Clock::time_point last_draw_time_;
};

// Runs a long query and returns its only row. Meanwhile a second connection to `dsn` polls
// annotate.progress and draws a progress bar.
Json query_row_with_progress(Database& database, const std::string& dsn, const std::string& select,
                             const pqxx::params& parameters);

}  // namespace pga::cli
