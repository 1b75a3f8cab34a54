#include "engine/isolation/watchdog.h"

#include <algorithm>
#include <utility>

namespace pga::engine {

using namespace std::chrono_literals;

Watchdog::Watchdog(std::chrono::milliseconds timeout)
    : thread_([this, timeout](const std::stop_token& stop) { count_ticks(stop, timeout); }) {}

void Watchdog::count_ticks(const std::stop_token& stop, std::chrono::milliseconds timeout) {
  const auto tick = std::clamp(timeout / 10, 1ms, 1000ms);
  while (!stop.stop_requested()) {
    std::this_thread::sleep_for(tick);
    const std::lock_guard lock(mutex_);
    for (Entry& entry : entries_) {
      entry.elapsed += tick;
      if (entry.elapsed > timeout && entry.on_timeout) std::exchange(entry.on_timeout, {})();
    }
  }
}

Watchdog::Timer::Timer(Watchdog& watchdog, std::function<void()> on_timeout) : watchdog_(watchdog) {
  const std::lock_guard lock(watchdog_.mutex_);
  entry_ = watchdog_.entries_.insert(watchdog_.entries_.end(), {std::move(on_timeout)});
}

Watchdog::Timer::~Timer() {
  const std::lock_guard lock(watchdog_.mutex_);
  watchdog_.entries_.erase(entry_);
}

}  // namespace pga::engine
