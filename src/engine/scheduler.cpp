#include "engine/scheduler.h"

#include <algorithm>

namespace pga::engine {
namespace {

// Above these limits, decoding an image occupies a thread for about a tenth of a second or more.
constexpr size_t kMaxInteractiveFileBytes = 16 << 20;
constexpr size_t kMaxInteractiveDecodingBytes = 64 << 20;
constexpr uint64_t kMaxInteractivePixels = 16'000'000;

// About the number of threads that one batch can keep busy.
constexpr int kThreadsPerInteractiveBatch = 8;

}  // namespace

Scheduler::Scheduler(Limits limits, Runner runner)
    : limits_(limits),
      runner_(std::move(runner)),
      // TBB counts the main thread, which does none of this work.
      thread_limit_(tbb::global_control::max_allowed_parallelism, 2 * limits.thread_count + 1),
      interactive_(limits.thread_count),
      bulk_(limits.thread_count) {}

Scheduler::~Scheduler() {
  std::unique_lock lock(mutex_);
  batch_ended_.wait(
      lock, [&] { return interactive_.running_batch_count + bulk_.running_batch_count == 0; });
}

Scheduler::Pool& Scheduler::select_pool(const Request& request) {
  const auto is_expensive = [](const Input& input) {
    return input.bytes.size() > kMaxInteractiveFileBytes ||
           input.cost.memory > kMaxInteractiveDecodingBytes ||
           input.cost.pixels > kMaxInteractivePixels;
  };
  if (request.is_exclusive()) return interactive_;
  const bool is_bulk =
      request.priority == ipc::Priority::kBulk || std::ranges::any_of(request.inputs, is_expensive);
  return is_bulk ? bulk_ : interactive_;
}

void Scheduler::submit(const std::shared_ptr<Request>& request) {
  const std::lock_guard lock(mutex_);
  Pool& pool = select_pool(*request);
  pool.queue.push_back(request);
  pool.queued_count += request->inputs.size();
  dispatch_batches();
}

void Scheduler::cancel(const std::shared_ptr<Request>& request) {
  const std::lock_guard lock(mutex_);
  Pool& pool = select_pool(*request);
  if (pool.queue.remove(request) == 0) return;
  pool.queued_count -= request->inputs.size() - request->started_count;
  dispatch_batches();
}

Scheduler::Counters Scheduler::get_counters() {
  const std::lock_guard lock(mutex_);
  counters_.queued_count = static_cast<int64_t>(interactive_.queued_count + bulk_.queued_count);
  return counters_;
}

bool Scheduler::can_start_batch(const Pool& pool) const {
  if (pool.queue.empty() || is_exclusive_running_ ||
      pool.running_batch_count == limits_.max_concurrent_batches) {
    return false;
  }
  const bool is_exclusive_next =
      !interactive_.queue.empty() && interactive_.queue.front()->is_exclusive();
  return !is_exclusive_next || (&pool == &interactive_ &&
                                interactive_.running_batch_count + bulk_.running_batch_count == 0);
}

// Never waits for a batch to fill: batches grow only while the threads are busy anyway.
std::vector<Item> Scheduler::dequeue_batch(Pool& pool) {
  if (!can_start_batch(pool)) return {};
  const std::shared_ptr<Request> first = pool.queue.front();
  is_exclusive_running_ = first->is_exclusive();

  const size_t balanced_size =
      (pool.queued_count - 1) / (limits_.balances_batches ? limits_.max_concurrent_batches : 1) + 1;
  const size_t size = first->is_exclusive() ? 1 : std::min(balanced_size, limits_.max_batch_size);
  std::vector<Item> batch;
  while (batch.size() < size) {
    const auto next = std::ranges::find_if(pool.queue, [&](const auto& request) {
      return request == first || (request->backbone == first->backbone && !request->is_exclusive());
    });
    if (next == pool.queue.end()) break;
    Request& request = **next;
    const size_t input_bytes = request.inputs[request.started_count].cost.memory;
    if (pool.decoding_bytes > 0 && pool.decoding_bytes + input_bytes > limits_.max_decoding_bytes) {
      break;
    }
    pool.decoding_bytes += input_bytes;
    batch.push_back({*next, request.started_count++});
    if (request.started_count == request.inputs.size()) {
      pool.queue.erase(next);
    } else if (!request.is_streamed()) {  // A stream's batches are short, and answered in order.
      pool.queue.splice(pool.queue.end(), pool.queue, next);
    }
  }
  pool.queued_count -= batch.size();
  return batch;
}

void Scheduler::dispatch_batches() {
  for (Pool* pool : {&interactive_, &bulk_}) {
    for (auto batch = dequeue_batch(*pool); !batch.empty(); batch = dequeue_batch(*pool)) {
      ++pool->running_batch_count;
      pool->arena.enqueue([this, pool, batch = std::move(batch)] { run_batch(*pool, batch); });
    }
  }
}

void Scheduler::yield_to_interactive(Deadline deadline) {
  const auto is_core_free = [&] {
    return tbb::this_task_arena::current_thread_index() <
           limits_.thread_count - kThreadsPerInteractiveBatch * interactive_.running_batch_count;
  };
  if (is_core_free()) return;
  std::unique_lock lock(mutex_);
  batch_ended_.wait_until(lock, deadline, is_core_free);
}

void Scheduler::run_batch(Pool& pool, std::span<const Item> batch) {
  const Deadline deadline = std::chrono::steady_clock::now() + limits_.max_pause;
  runner_(batch, [&pool, deadline, this] {
    if (&pool == &bulk_) yield_to_interactive(deadline);
  });
  const std::lock_guard lock(mutex_);
  --pool.running_batch_count;
  is_exclusive_running_ = false;
  if (!batch.front().request->text_embedder) counters_.image_count += std::ssize(batch);
  ++counters_.batch_count;
  for (const Item& item : batch) {
    Request& request = *item.request;
    pool.decoding_bytes -= item.get_input().cost.memory;
    if (++request.finished_count == request.inputs.size()) request.on_finished();
  }
  dispatch_batches();
  batch_ended_.notify_all();
}

}  // namespace pga::engine
