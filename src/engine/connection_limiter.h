#pragma once

#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>

namespace pga::engine {

// A semaphore that limits the connections to what RLIMIT_NOFILE allows. Further clients wait in the
// listening socket's backlog.
class ConnectionLimiter {
 public:
  ConnectionLimiter() {
    constexpr rlim_t kReservedDescriptors = 128;  // For weights, the status file and the GPU.
    constexpr rlim_t kDescriptorsPerClient = 2;   // Its socket, and an eventfd or shared memory.
    constexpr rlim_t kMaxClients = 1024;          // Each has a thread.
    rlimit file_limit{};
    getrlimit(RLIMIT_NOFILE, &file_limit);
    const rlim_t available_count =
        file_limit.rlim_cur - std::min(file_limit.rlim_cur / 2, kReservedDescriptors);
    capacity_ = std::min(available_count / kDescriptorsPerClient, kMaxClients);
  }

  void acquire() {
    std::unique_lock lock(mutex_);
    is_exhausted_ = used_count_ == capacity_;
    released_.wait(lock, [&] { return used_count_ < capacity_; });
    is_exhausted_ = false;
    ++used_count_;
  }

  void release() {
    const std::lock_guard lock(mutex_);
    --used_count_;
    released_.notify_one();
  }

  // For the holder of a slot that lacks another resource. Returns false at once if there is no
  // other
  // connection that could free any.
  bool wait_for_release() {
    std::unique_lock lock(mutex_);
    if (used_count_ <= 1) return false;
    is_exhausted_ = true;
    released_.wait_for(lock, std::chrono::seconds(2));
    is_exhausted_ = false;
    return true;
  }

  bool is_unused() const {
    const std::lock_guard lock(mutex_);
    return used_count_ == 0;
  }

  // Whether a new connection is waiting for a release.
  bool is_exhausted() const {
    const std::lock_guard lock(mutex_);
    return is_exhausted_;
  }

 private:
  mutable std::mutex mutex_;
  std::condition_variable released_;
  size_t capacity_;
  size_t used_count_ = 0;
  bool is_exhausted_ = false;
};

}  // namespace pga::engine
