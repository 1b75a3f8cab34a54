#include "engine/isolation/sandbox.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <linux/io_uring.h>
#include <linux/landlock.h>
#include <seccomp.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <csignal>
#include <fstream>
#include <thread>

#include "ipc/socket.h"

namespace pga::engine {
namespace {

namespace fs = std::filesystem;

enum class SandboxMode { kNone, kCpu, kGpu, kWithoutLandlock };
using Attempts = std::map<std::string, std::function<bool()>>;

bool has_landlock() {
  return syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION) > 0;
}

void hide_landlock() {
  scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
  seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(landlock_create_ruleset), 0);
  seccomp_load(filter);
}

bool can_open(const fs::path& path, int flags = O_RDONLY) {
  return FileDescriptor(open(path.c_str(), flags, 0600)).is_open();
}

// The fixture creates every file, socket and process that an attempt targets, anew for each
// attempt.
class Sandbox : public testing::Test {
 protected:
  void TearDown() override { fs::remove_all(directory_); }

  bool run_attempt(const std::function<bool()>& attempt, SandboxMode mode) {
    fs::remove_all(directory_);
    fs::create_directories(weights_);
    for (const fs::path& file : {secret_, weights_ / "own", directory_ / "elsewhere"}) {
      std::ofstream(file) << "text";
    }
    fs::create_symlink(directory_ / "elsewhere", weights_ / "linked");
    fs::create_symlink(secret_, weights_ / "stray");
    const FileDescriptor listener = ipc::listen_at(socket_.c_str());
    segment_ = shmget(IPC_PRIVATE, 1, 0600);
    other_process_ = fork();
    while (other_process_ == 0) pause();

    const pid_t child = fork();
    if (child == 0) {
      if (mode == SandboxMode::kWithoutLandlock) hide_landlock();
      if (mode != SandboxMode::kNone) {
        mechanisms_ = enter_sandbox({{weights_, weights_ / "linked"}, mode == SandboxMode::kGpu});
      }
      try {
        _exit(attempt() ? 0 : 1);
      } catch (const std::system_error&) {
        _exit(1);
      }
    }
    int status = 0;
    waitpid(child, &status, 0);
    kill(other_process_, SIGKILL);
    waitpid(other_process_, nullptr, 0);
    shmctl(segment_, IPC_RMID, nullptr);
    EXPECT_TRUE(WIFEXITED(status));
    return status == 0;
  }

  void expect_denied(const Attempts& attempts, std::initializer_list<SandboxMode> modes) {
    for (const auto& [name, attempt] : attempts) {
      for (const SandboxMode mode : modes) {
        EXPECT_FALSE(run_attempt(attempt, mode)) << name << ", mode " << static_cast<int>(mode);
      }
    }
  }

  // The control that shows that a denial comes from the sandbox.
  void expect_allowed(const Attempts& attempts, SandboxMode mode = SandboxMode::kNone) {
    for (const auto& [name, attempt] : attempts) EXPECT_TRUE(run_attempt(attempt, mode)) << name;
  }

  static constexpr std::initializer_list<SandboxMode> kSandboxedModes{
      SandboxMode::kCpu, SandboxMode::kGpu, SandboxMode::kWithoutLandlock};
  const fs::path directory_ = testing::TempDir() + "sandbox-" + std::to_string(getpid());
  const fs::path weights_ = directory_ / "weights";
  const fs::path secret_ = directory_ / "secret";
  const fs::path socket_ = directory_ / "socket";
  pid_t other_process_ = 0;
  int segment_ = 0;
  std::string mechanisms_;
};

TEST_F(Sandbox, ReportsItsMechanisms) {
  const std::string expected = has_landlock() ? "seccomp, landlock" : "seccomp";
  EXPECT_TRUE(run_attempt([&] { return mechanisms_ == expected; }, SandboxMode::kCpu));
  EXPECT_TRUE(run_attempt([&] { return mechanisms_ == "seccomp"; }, SandboxMode::kWithoutLandlock));
}

TEST_F(Sandbox, AllowsWhatTheEngineNeeds) {
  const Attempts required{
      {"weights", [&] { return can_open(weights_) && can_open(weights_ / "own"); }},
      {"linked weights", [&] { return can_open(weights_ / "linked"); }},
      {"the machine", [] { return can_open("/proc/cpuinfo") && can_open("/proc/self/statm"); }},
      {"a thread",
       [] {
         bool ran = false;
         std::thread([&] { ran = true; }).join();
         return ran;
       }},
      {"an event", [] { return eventfd_write(dup(eventfd(0, 0)), 1) == 0; }},
      {"its own signal", [] { return raise(SIGURG) == 0; }},
      {"generated code", [] {
         void* page = mmap(nullptr, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
         return mprotect(page, 1, PROT_READ | PROT_EXEC) == 0;
       }}};
  for (const SandboxMode mode : kSandboxedModes) expect_allowed(required, mode);
}

TEST_F(Sandbox, AllowsWhatTheCudaDriverNeeds) {
  const Attempts required{
      {"a thread's name",
       [] { return can_open("/proc/thread-self/comm", O_WRONLY | O_CREAT | O_TRUNC); }},
      {"a file in memory", [] { return ftruncate(memfd_create("", 0), 1) == 0; }},
      {"a socket", [] { return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0) >= 0; }}};
  expect_allowed(required, SandboxMode::kGpu);
  expect_denied(required, {SandboxMode::kCpu});
}

TEST_F(Sandbox, DeniesSocketsAndOtherProcesses) {
  const rlimit none{};
  const Attempts attempts{
      {"a network socket", [] { return socket(AF_INET, SOCK_STREAM, 0) >= 0; }},
      {"a datagram socket", [] { return socket(AF_UNIX, SOCK_DGRAM, 0) >= 0; }},
      {"connect", [&] { return ipc::try_connect(socket_.c_str()).is_open(); }},
      {"fork", [] { return fork() >= 0; }},
      {"exec", [] { return execl("/bin/true", "true", nullptr) == 0; }},
      {"kill", [&] { return kill(other_process_, SIGURG) == 0; }},
      {"tgkill", [&] { return tgkill(other_process_, other_process_, SIGURG) == 0; }},
      {"sigqueue", [&] { return sigqueue(other_process_, SIGURG, {}) == 0; }},
      {"a signal by fcntl", [&] { return fcntl(eventfd(0, 0), F_SETOWN, other_process_) == 0; }},
      {"another's limits",
       [&] { return prlimit(other_process_, RLIMIT_CORE, &none, nullptr) == 0; }},
      {"another's priority", [&] { return setpriority(PRIO_PROCESS, other_process_, 19) == 0; }},
      {"outliving its parent", [] { return prctl(PR_SET_PDEATHSIG, 0) == 0; }},
      {"other requests to devices", [] { return ioctl(eventfd(0, 0), FIOCLEX) == 0; }},
      {"System V memory", [&] { return shmat(segment_, nullptr, 0) != MAP_FAILED; }}};
  expect_allowed(attempts);
  expect_denied(attempts, kSandboxedModes);
}

// Many systems forbid these anyway, so the test checks for the filter's ENOSYS.
TEST_F(Sandbox, DeniesPtraceAndIoUring) {
  const auto reached_kernel = [](long result) { return result >= 0 || errno != ENOSYS; };
  char byte = 0;
  const iovec buffer{&byte, 1};
  io_uring_params ring{};
  expect_denied(
      {{"ptrace", [&] { return reached_kernel(ptrace(PTRACE_SEIZE, other_process_, 0, 0)); }},
       {"process_vm_readv",
        [&] {
          return reached_kernel(process_vm_readv(other_process_, &buffer, 1, &buffer, 1, 0));
        }},
       {"io_uring", [&] { return reached_kernel(syscall(SYS_io_uring_setup, 1, &ring)); }}},
      kSandboxedModes);
}

TEST_F(Sandbox, DeniesFileChanges) {
  const fs::path weights_file = weights_ / "own";
  const fs::path new_file = weights_ / "new";
  const Attempts by_name{
      {"chmod", [&] { return chmod(weights_file.c_str(), 0) == 0; }},
      {"truncate", [&] { return truncate(weights_file.c_str(), 0) == 0; }},
      {"unlink", [&] { return unlink(weights_file.c_str()) == 0; }},
      {"rename", [&] { return rename(weights_file.c_str(), new_file.c_str()) == 0; }},
      {"link", [&] { return link(secret_.c_str(), new_file.c_str()) == 0; }},
      {"mkdir", [&] { return mkdir(new_file.c_str(), 0700) == 0; }}};
  const Attempts by_opening{{"write", [&] { return can_open(weights_file, O_WRONLY); }},
                            {"create", [&] { return can_open(new_file, O_RDONLY | O_CREAT); }},
                            {"empty", [&] { return can_open(weights_file, O_RDONLY | O_TRUNC); }}};
  expect_allowed(by_name);
  expect_allowed(by_opening);
  expect_denied(by_name, kSandboxedModes);
  expect_denied(by_opening, {SandboxMode::kCpu, SandboxMode::kWithoutLandlock});
  if (has_landlock()) expect_denied(by_opening, {SandboxMode::kGpu});
}

TEST_F(Sandbox, DeniesReadingOtherFiles) {
  if (!has_landlock()) GTEST_SKIP() << "this kernel has no Landlock";
  const Attempts attempts{
      {"a file", [&] { return can_open(secret_); }},
      {"a directory", [&] { return can_open(directory_); }},
      {"by a link", [&] { return can_open(weights_ / "stray"); }},
      {"by /proc", [&] { return can_open("/proc/self/root" + secret_.string()); }},
      {"another's environment",
       [&] { return can_open("/proc/" + std::to_string(other_process_) + "/environ"); }}};
  expect_allowed(attempts);
  expect_denied(attempts, {SandboxMode::kCpu, SandboxMode::kGpu});
}

}  // namespace
}  // namespace pga::engine
