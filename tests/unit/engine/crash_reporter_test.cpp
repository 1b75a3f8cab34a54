#include "engine/isolation/crash_reporter.h"

#include <gtest/gtest.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "ipc/channel.h"

namespace pga::engine {
namespace {

// Whether a child that dies of SIGABRT, raised by itself or sent by this process, reports a crash.
bool reports_crash(bool is_self_raised) {
  std::array<int, 2> sockets{};
  socketpair(AF_UNIX, SOCK_STREAM, 0, sockets.data());
  ipc::Channel backend{FileDescriptor(sockets[0])};
  const pid_t child = fork();
  if (child == 0) {
    const FileDescriptor socket(sockets[1]);
    install_crash_handlers();
    const CrashReporter reporter(socket.get());
    if (is_self_raised) std::abort();
    for (;;) pause();
  }
  close(sockets[1]);
  backend.receive().as<ipc::Started>();
  if (!is_self_raised) kill(child, SIGABRT);
  waitpid(child, nullptr, 0);
  try {
    return backend.receive().is<ipc::Crashed>();
  } catch (const ipc::Disconnected&) {
    return false;
  }
}

TEST(CrashReporter, ReportsOnlySignalsThatTheEngineCaused) {
  EXPECT_TRUE(reports_crash(true));
  EXPECT_FALSE(reports_crash(false));
}

}  // namespace
}  // namespace pga::engine
