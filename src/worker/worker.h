#pragma once

#include <chrono>
#include <map>

#include "worker/batch_labeler.h"

namespace pga::worker {

inline constexpr int kPollMilliseconds = 100;

// In ascending order of activity.
enum class State {
  kIdle,
  kWaiting,  // For a rate limit, a locked row, another worker, or the end of a back-off.
  kBusy,
};

// Sends the images in a database's queue to an engine, and writes their labels back. SQL functions
// decide which rows to claim and what to write.
class Worker {
 public:
  // Called inside a transaction, where a server can convert the text's encoding.
  using Log = std::function<void(const std::string&)>;

  Worker(Database& database, ipc::EngineClient::Connect connect_to_engine, Log log);

  // Runs one batch for each watch, so that none starves the others.
  State run_round();

  bool has_watches() const { return !watches_.empty(); }
  // Whether the engine was often idle during a batch of the last round, so that another worker on
  // the same queue would raise the throughput.
  bool is_limited_by_sql() const { return is_limited_by_sql_; }

 private:
  using Clock = std::chrono::steady_clock;

  struct WatchState {
    std::string position;  // In the queue, as annotate.next_work() returned it.
    int batch_size = 4;
    int fault_count = 0;  // Consecutive.
    Clock::time_point not_before{};
  };

  State poll_watch(const std::string& watch_id, WatchState& watch);
  State run_batch(const std::string& watch_id, WatchState& watch,
                  const std::vector<std::string>& plan);
  void adjust_batch_size(WatchState& watch, size_t row_count, Clock::duration elapsed) const;
  void back_off(const std::string& watch_id, WatchState& watch, const Error& fault);

  Database& database_;
  ipc::EngineClient::Connect connect_to_engine_;
  Log log_;
  std::map<std::string, WatchState> watches_;  // By ID.
  std::optional<BatchLabeler> labeler_;        // The last batch's. Reset when the queue is idle.
  bool is_limited_by_sql_ = false;
};

}  // namespace pga::worker
