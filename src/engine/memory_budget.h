#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>

namespace pga::engine {

// A counting semaphore for bytes, which serves its callers in FIFO order. A request that exceeds
// the whole capacity is granted when nothing is reserved.
class MemoryBudget {
 public:
  // Releases the bytes when it is destroyed.
  using Reservation = std::shared_ptr<void>;

  explicit MemoryBudget(size_t capacity_bytes) : capacity_bytes_(capacity_bytes) {}

  Reservation reserve(size_t bytes) {
    std::unique_lock lock(mutex_);
    const size_t ticket = next_ticket_++;
    changed_.wait(lock, [&] {
      return ticket == current_ticket_ &&
             (reserved_bytes_ == 0 || reserved_bytes_ + bytes <= capacity_bytes_);
    });
    ++current_ticket_;
    reserved_bytes_ += bytes;
    changed_.notify_all();
    lock.unlock();
    return {this, [this, bytes](void*) {
              const std::lock_guard release_lock(mutex_);
              reserved_bytes_ -= bytes;
              changed_.notify_all();
            }};
  }

 private:
  const size_t capacity_bytes_;
  std::mutex mutex_;
  std::condition_variable changed_;
  size_t reserved_bytes_ = 0;
  size_t next_ticket_ = 0;
  size_t current_ticket_ = 0;
};

}  // namespace pga::engine
