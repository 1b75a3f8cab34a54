#pragma once

#include <tbb/global_control.h>
#include <tbb/task_arena.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <list>
#include <mutex>
#include <span>

#include "engine/request.h"

namespace pga::engine {

// Forms batches from the inputs of all connections, and runs them within one thread budget.
// Requests are served round-robin, and idle threads steal work from running batches.
//
// Interactive requests never wait for bulk work, which has its own threads and pauses while they
// run. An image that is expensive to decode counts as bulk, and waits for its memory in that pool.
class Scheduler {
 public:
  struct Limits {
    int thread_count;
    int max_concurrent_batches;  // In each pool.
    size_t max_batch_size;
    size_t max_decoding_bytes = SIZE_MAX;  // In each pool.
    // Whether queued inputs are divided among all concurrent batches, or fill one at a time.
    bool balances_batches = true;
    // For each bulk batch, so that interactive requests cannot starve it.
    std::chrono::milliseconds max_pause{500};
  };
  struct Counters {
    int64_t image_count = 0;
    int64_t batch_count = 0;
    int64_t queued_count = 0;
  };
  // Fills in the outcomes of items that share a backbone. It must not throw.
  using Runner = std::function<void(std::span<const Item>, const nn::YieldCallback&)>;

  Scheduler(Limits limits, Runner runner);
  ~Scheduler();

  // `request` has at least one input.
  void submit(const std::shared_ptr<Request>& request);
  // Drops the request's inputs that have not started.
  void cancel(const std::shared_ptr<Request>& request);

  Counters get_counters();
  // The number of inputs that one pool processes concurrently.
  size_t get_capacity() const { return limits_.max_batch_size * limits_.max_concurrent_batches; }

 private:
  using Deadline = std::chrono::steady_clock::time_point;

  // A queue of requests and the threads that run them.
  struct Pool {
    explicit Pool(int thread_count) : arena(thread_count, 0) {}

    tbb::task_arena arena;
    std::list<std::shared_ptr<Request>> queue;
    size_t queued_count = 0;  // Of inputs.
    std::atomic<int> running_batch_count = 0;
    size_t decoding_bytes = 0;  // The estimate for the running batches.
  };

  Pool& select_pool(const Request& request);
  bool can_start_batch(const Pool& pool) const;
  std::vector<Item> dequeue_batch(Pool& pool);
  void dispatch_batches();
  void yield_to_interactive(Deadline deadline);
  void run_batch(Pool& pool, std::span<const Item> batch);

  Limits limits_;
  Runner runner_;
  tbb::global_control thread_limit_;

  std::mutex mutex_;
  std::condition_variable batch_ended_;
  Pool interactive_;
  Pool bulk_;
  bool is_exclusive_running_ = false;
  Counters counters_;
};

}  // namespace pga::engine
