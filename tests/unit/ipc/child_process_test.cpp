#include "ipc/child_process.h"

#include <gtest/gtest.h>

#include <thread>

namespace pga::ipc {
namespace {

TEST(ChildProcess, AllocatorNeverReturnsTheContentsOfAFreedBlock) {
  ChildProcess child;
  child.start({ALLOCATOR_PROBE, "engine"}, STDIN_FILENO, {});
  std::optional<ChildProcess::ExitStatus> exit_status;
  while (!(exit_status = child.reap())) std::this_thread::yield();
  EXPECT_EQ(exit_status->wait_status, 0);
}

}  // namespace
}  // namespace pga::ipc
