#include "ipc/child_process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <tuple>
#include <vector>

#include "ipc/runtime_files.h"

namespace pga::ipc {
namespace {

constexpr auto kMaxStoppedTime = std::chrono::seconds(10);

// Some containers forbid these files, and the engine works without them.
void write_if_allowed(const char* path, std::string_view value) {
  const FileDescriptor file(open(path, O_WRONLY | O_CLOEXEC));
  std::ignore = write(file.get(), value.data(), value.size());
}

// Since Linux 6.12, a process that wakes with a shorter time slice takes the core at once.
void request_long_time_slices(int niceness) {
  struct {
    uint32_t size, policy;
    uint64_t flags;
    int32_t niceness;
    uint32_t priority;
    uint64_t slice_nanoseconds, deadline, period;
  } attributes{.size = sizeof attributes, .niceness = niceness, .slice_nanoseconds = 20'000'000};
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

void lower_priority_and_set_limits(int niceness, rlim_t memory_limit) {
  setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + niceness);
  request_long_time_slices(getpriority(PRIO_PROCESS, 0));
  // With autogroup scheduling, niceness applies only within the supervisor's session.
  if (niceness > 0) write_if_allowed("/proc/self/autogroup", "5");
  write_if_allowed("/proc/self/oom_score_adj", "1000");
  const rlimit memory{memory_limit, memory_limit};
  setrlimit(RLIMIT_DATA, &memory);
  // A core file would hold users' images and fill the data directory.
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
}

void set_up_descriptors(int listener, int ready_pipe) {
  // Duplicated first, since either may occupy the other's target descriptor.
  listener = fcntl(listener, F_DUPFD_CLOEXEC, kReadyPipeDescriptor + 1);
  ready_pipe = fcntl(ready_pipe, F_DUPFD_CLOEXEC, kReadyPipeDescriptor + 1);
  dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
  dup2(listener, kListenerDescriptor);
  dup2(ready_pipe, kReadyPipeDescriptor);
  syscall(SYS_close_range, kReadyPipeDescriptor + 1, ~0U, 0);
}

// The parent's variables may hold passwords, so only those that configure our libraries are passed
// on.
std::vector<const char*> make_child_environment(const std::string& tunables) {
  constexpr std::array kPrefixes{"LD_",   "GLIBC_",   "MALLOC_", "LIBHEIF_", "CUDA_",   "NVIDIA_",
                                 "ATEN_", "PYTORCH_", "TORCH_",  "DNNL_",    "ONEDNN_", "MKL_"};
  // The libraries' thread pools would exceed the thread budget, so they are disabled; a job enables
  // LibTorch's. In the sandbox OpenMP cannot register in /dev/shm, so its warning is silenced.
  std::vector<const char*> variables{"OMP_NUM_THREADS=1", "MKL_NUM_THREADS=1", "KMP_BLOCKTIME=1",
                                     "KMP_WARNINGS=0", tunables.c_str()};
  for (char* const* entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    const auto has_prefix = [&](const char* prefix) { return variable.starts_with(prefix); };
    // For a duplicate name, the first entry takes effect.
    if (std::ranges::any_of(kPrefixes, has_prefix) && !has_prefix("GLIBC_TUNABLES=")) {
      variables.push_back(*entry);
    }
  }
  variables.push_back(nullptr);
  return variables;
}

}  // namespace

// NOLINTBEGIN(concurrency-mt-unsafe): the callers are single-threaded.
void ChildProcess::start(const Options& options, int listener, const EngineSettings& settings) {
  const std::string argument = settings.to_argument();
  const int64_t memory_limit = settings.get_memory_limit();  // Reads files, so not after fork().
  // See engine/isolation/allocator.h. For a duplicate tunable, the last value takes effect.
  const char* inherited = getenv("GLIBC_TUNABLES");
  const std::string tunables =
      "GLIBC_TUNABLES=" + (inherited != nullptr ? inherited + std::string(":") : "") +
      "glibc.malloc.tcache_count=0";
  const std::vector<const char*> environment = make_child_environment(tunables);
  std::array<int, 2> pipe_ends{};
  check_system_call(pipe2(pipe_ends.data(), O_CLOEXEC | O_NONBLOCK), "could not create a pipe");
  ready_pipe_ = FileDescriptor(pipe_ends[0]);
  const FileDescriptor child_end(pipe_ends[1]);

  // No signal handler of the server may run in the child, or here before pid_ is set.
  sigset_t signals;
  sigset_t previous_mask;
  sigfillset(&signals);
  sigprocmask(SIG_SETMASK, &signals, &previous_mask);
  const pid_t parent = getpid();
  stopped_since_.reset();
  const pid_t pid = fork();
  if (pid != 0) {
    pid_ = std::max(pid, 0);
    sigprocmask(SIG_SETMASK, &previous_mask, nullptr);
    check_system_call(pid, "could not fork");
    return;
  }

  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(0);
  for (int signal_number = 1; signal_number < NSIG; ++signal_number) signal(signal_number, SIG_DFL);
  sigemptyset(&signals);
  sigprocmask(SIG_SETMASK, &signals, nullptr);
  lower_priority_and_set_limits(options.niceness, memory_limit);
  set_up_descriptors(listener, child_end.get());
  const char* program = options.program.c_str();
  if (chdir(options.working_directory.c_str()) == 0) {
    execle(program, program, options.mode, argument.c_str(), nullptr, environment.data());
  }
  perror(program);
  _exit(127);
}
// NOLINTEND(concurrency-mt-unsafe)

bool ChildProcess::ExitStatus::was_killed() const {
  return WIFSIGNALED(wait_status) &&
         (WTERMSIG(wait_status) == SIGKILL || WTERMSIG(wait_status) == SIGTERM);
}

std::string ChildProcess::ExitStatus::describe_cause() const {
  return WIFSIGNALED(wait_status)
             ? "it was ended by signal " + std::to_string(WTERMSIG(wait_status))
             : "it exited with status " + std::to_string(WEXITSTATUS(wait_status));
}

void ChildProcess::kill_if_stopped_too_long() {
  siginfo_t stop_info{};
  waitid(P_PID, pid_, &stop_info, WSTOPPED | WNOHANG | WNOWAIT);
  const auto now = std::chrono::steady_clock::now();
  stopped_since_ =
      stop_info.si_pid != 0 ? std::optional(stopped_since_.value_or(now)) : std::nullopt;
  if (now - stopped_since_.value_or(now) >= kMaxStoppedTime) kill(pid_, SIGKILL);
}

std::optional<ChildProcess::ExitStatus> ChildProcess::reap() {
  if (!is_running()) return std::nullopt;
  kill_if_stopped_too_long();
  int wait_status = 0;
  if (waitpid(pid_, &wait_status, WNOHANG) <= 0) return std::nullopt;
  pid_ = 0;
  char byte = 0;
  return ExitStatus{wait_status, read(ready_pipe_.get(), &byte, 1) == 1};
}

void ChildProcess::stop() noexcept {
  if (!is_running()) return;
  kill(pid_, SIGKILL);
  while (waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
  }
  pid_ = 0;
}

Error make_engine_start_error(const std::string& cause) {
  return {sqlstate::kSystemError, "the pg_annotate engine could not start: " + cause,
          "See the server's log, and check the installation and pg_annotate.max_memory."};
}

}  // namespace pga::ipc
