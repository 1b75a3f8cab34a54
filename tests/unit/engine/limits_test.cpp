#include <gtest/gtest.h>

#include <future>

#include "engine/isolation/watchdog.h"
#include "engine/memory_budget.h"

namespace pga::engine {
namespace {

using namespace std::chrono_literals;

TEST(MemoryBudget, ReservationWaitsUntilItFitsOrNothingIsReserved) {
  MemoryBudget budget(10);
  auto first = budget.reserve(6);
  auto second = budget.reserve(4);
  const auto oversized = std::async(std::launch::async, [&] { budget.reserve(11); });
  first.reset();
  EXPECT_EQ(oversized.wait_for(30ms), std::future_status::timeout);
  second.reset();
  EXPECT_EQ(oversized.wait_for(10s), std::future_status::ready);
}

TEST(Watchdog, ReportsOnlyTimersThatExceedTheTimeout) {
  Watchdog watchdog(100ms);
  bool quick_was_reported = false;
  std::promise<void> slow_was_reported;
  const Watchdog::Timer slow(watchdog, [&] { slow_was_reported.set_value(); });
  {
    const Watchdog::Timer quick(watchdog, [&] { quick_was_reported = true; });
  }
  EXPECT_EQ(slow_was_reported.get_future().wait_for(10s), std::future_status::ready);
  EXPECT_FALSE(quick_was_reported);
}

}  // namespace
}  // namespace pga::engine
