#pragma once

#include <chrono>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

namespace pga::engine {

// Detects work that exceeds a timeout. It counts its own ticks rather than reading a clock, so that
// time in which the process or the machine was suspended does not count.
class Watchdog {
  struct Entry {
    std::function<void()> on_timeout;
    std::chrono::milliseconds elapsed{0};
  };

 public:
  explicit Watchdog(std::chrono::milliseconds timeout);

  // If this outlives the timeout, the watchdog's thread calls `on_timeout`, once.
  class Timer {
   public:
    Timer(Watchdog& watchdog, std::function<void()> on_timeout);
    Timer(const Timer&) = delete;
    ~Timer();

   private:
    Watchdog& watchdog_;
    std::list<Entry>::iterator entry_;
  };

 private:
  void count_ticks(const std::stop_token& stop, std::chrono::milliseconds timeout);

  std::mutex mutex_;
  std::list<Entry> entries_;
  std::jthread thread_;
};

}  // namespace pga::engine
