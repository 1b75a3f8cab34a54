#pragma once

#include <deque>

#include "engine/connection_limiter.h"
#include "engine/scheduler.h"
#include "ipc/shared_memory.h"

namespace pga::engine {

// The engine's side of a ipc::ImageStream. It never blocks on a reply, since the client may be
// sending batches instead of reading.
class StreamSession {
 public:
  // Each batch becomes a copy of `prototype`.
  StreamSession(ipc::Channel& client, Request prototype, ipc::SharedMemory memory,
                Scheduler& scheduler, size_t memory_limit);
  StreamSession(const StreamSession&) = delete;

  // Returns when the client disconnects, and cancels the inputs that have not started. It also
  // returns when it is idle while a new connection waits for a slot, since that may be its own
  // client's. Calls `on_progress` when the scheduler's counters may have changed.
  void run(const ConnectionLimiter& limiter, const std::function<void()>& on_progress);

 private:
  struct Batch {
    std::shared_ptr<Request> request;
    std::shared_ptr<std::atomic<bool>> is_finished;
  };

  void submit_batch(ipc::StreamBatch message);
  void send_replies();

  ipc::Channel& client_;
  Request prototype_;
  std::span<const char> shared_bytes_;
  Scheduler& scheduler_;
  size_t memory_limit_;
  std::shared_ptr<FileDescriptor> finish_event_;
  std::deque<Batch> batches_;
  std::string unsent_replies_;
};

}  // namespace pga::engine
