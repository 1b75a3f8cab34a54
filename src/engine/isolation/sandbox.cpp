#include "engine/isolation/sandbox.h"

#include <fcntl.h>
#include <link.h>
#include <linux/landlock.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <ranges>
#include <set>

#include "common/file_descriptor.h"

namespace pga::engine {
namespace {

namespace fs = std::filesystem;

// System calls that affect only this process and its open descriptors, or only read metadata.
constexpr std::string_view kAllowedSyscalls =
    "brk mmap munmap mremap mprotect madvise mincore membarrier mbind get_mempolicy set_mempolicy "
    "futex futex_waitv set_robust_list rseq set_tid_address arch_prctl exit exit_group "
    "sched_yield sched_getaffinity sched_getparam sched_getscheduler sched_get_priority_min "
    "sched_get_priority_max getpriority getcpu getpid getppid gettid getuid geteuid getgid getegid "
    "rt_sigaction rt_sigprocmask rt_sigreturn rt_sigtimedwait sigaltstack restart_syscall pause "
    "clock_gettime clock_getres clock_nanosleep nanosleep gettimeofday time times getrusage "
    "alarm setitimer timer_create timer_settime timer_delete timerfd_create timerfd_settime "
    "getrlimit sysinfo uname getrandom "
    "read readv pread64 write writev pwrite64 lseek close dup dup2 dup3 pipe pipe2 eventfd2 "
    "poll ppoll select pselect6 epoll_create1 epoll_ctl epoll_wait epoll_pwait "
    "accept4 recvfrom recvmsg sendto sendmsg shutdown getsockopt "
    "stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2 readlink "
    "readlinkat getdents64 getcwd";
constexpr std::string_view kGpuSyscalls =
    "memfd_create ftruncate mlock munlock sched_setaffinity bind listen setsockopt getsockname";

class SeccompFilter {
 public:
  // On ENOSYS, a library falls back to an older system call or does without.
  SeccompFilter() : context_(seccomp_init(SCMP_ACT_ERRNO(ENOSYS)), seccomp_release) {
    if (!context_) throw std::bad_alloc();
  }

  void allow(std::string_view names, std::initializer_list<scmp_arg_cmp> conditions = {}) {
    for (const auto name : std::views::split(names, ' ')) {
      const int syscall_number =
          seccomp_syscall_resolve_name(std::string(name.begin(), name.end()).c_str());
      if (syscall_number < 0) continue;  // Arm lacks the older calls.
      errno = -seccomp_rule_add_array(context_.get(), SCMP_ACT_ALLOW, syscall_number,
                                      conditions.size(), conditions.begin());
      check_system_call(-errno, "could not build the seccomp filter");
    }
  }

  bool enforce() {
    seccomp_attr_set(context_.get(), SCMP_FLTATR_CTL_TSYNC, 1);
    // Otherwise kernels before 5.16 disable speculative store bypass, which slows every store.
    seccomp_attr_set(context_.get(), SCMP_FLTATR_CTL_SSB, 1);
    return seccomp_load(context_.get()) == 0;
  }

 private:
  std::unique_ptr<void, decltype(&seccomp_release)> context_;
};

// The default mask is for an int argument, whose register's upper half is undefined.
scmp_arg_cmp match_argument(unsigned index, uint64_t value, uint64_t mask = UINT32_MAX) {
  return {index, SCMP_CMP_MASKED_EQ, mask, value};
}

void allow_open(SeccompFilter& filter, int flags, int mask) {
  filter.allow("open", {match_argument(1, flags, mask)});
  filter.allow("openat", {match_argument(2, flags, mask)});
}

void allow_cuda_syscalls(SeccompFilter& filter) {
  filter.allow(kGpuSyscalls);
  // The driver writes to devices and to its threads' names, so only Landlock protects other files.
  for (const int mode : {O_WRONLY, O_RDWR}) allow_open(filter, mode, O_ACCMODE);
  // The driver listens on a socket of its own. Without connect() it cannot reach another process.
  filter.allow("socket", {match_argument(0, AF_UNIX), match_argument(1, SOCK_SEQPACKET, 0xF)});
  // The requests of NVIDIA's devices, of WSL's, and of unified memory; not those of a terminal.
  filter.allow("ioctl", {match_argument(1, 'F' << 8, 0xFF00)});
  filter.allow("ioctl", {match_argument(1, 'G' << 8, 0xFF00)});
  filter.allow("ioctl", {match_argument(1, 0, 0xF800)});
}

bool restrict_syscalls(bool allow_gpu) {
  SeccompFilter filter;
  filter.allow(kAllowedSyscalls);
  filter.allow("clone", {match_argument(0, CLONE_THREAD, CLONE_THREAD)});
  filter.allow("kill tgkill", {match_argument(0, getpid())});
  filter.allow("prlimit64", {match_argument(0, 0), match_argument(2, 0, UINT64_MAX)});
  filter.allow("setpriority", {match_argument(0, PRIO_PROCESS), match_argument(1, 0)});
  filter.allow("sched_setaffinity", {match_argument(0, 0)});
  for (const int option : {PR_SET_NAME, PR_GET_NAME}) {
    filter.allow("prctl", {match_argument(0, option)});
  }
  // Not F_SETOWN, which would signal another process.
  for (const int command : {F_DUPFD, F_DUPFD_CLOEXEC, F_GETFD, F_SETFD, F_GETFL, F_SETFL}) {
    filter.allow("fcntl", {match_argument(1, command)});
  }
  filter.allow("ioctl", {match_argument(1, FIONREAD)});
  allow_open(filter, O_RDONLY, O_ACCMODE | O_CREAT | O_TRUNC);
  if (allow_gpu) allow_cuda_syscalls(filter);
  return filter.enforce();
}

// Plugins and the GPU's driver are in the same directories as the libraries that are loaded.
std::set<fs::path> find_library_directories() {
  std::set<fs::path> directories;
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t, void* found) {
        const fs::path file = library->dlpi_name;
        if (file.is_absolute()) static_cast<std::set<fs::path>*>(found)->insert(file.parent_path());
        return 0;
      },
      &directories);
  return directories;
}

// Landlock's first version is enough, since the seccomp filter denies what later versions can
// restrict.
class LandlockRules {
 public:
  static constexpr uint64_t kRead = LANDLOCK_ACCESS_FS_READ_FILE;
  static constexpr uint64_t kReadWrite = kRead | LANDLOCK_ACCESS_FS_WRITE_FILE;

  LandlockRules() {
    const landlock_ruleset_attr all_access{(LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1};
    rules_ = FileDescriptor(
        static_cast<int>(syscall(SYS_landlock_create_ruleset, &all_access, sizeof all_access, 0)));
  }

  // Follows symbolic links, and ignores a path that does not exist.
  void allow(const fs::path& path, uint64_t access = kRead) {
    const FileDescriptor file(open(path.c_str(), O_PATH | O_CLOEXEC));
    if (!file.is_open()) return;
    if (fs::is_directory(path)) access |= LANDLOCK_ACCESS_FS_READ_DIR;
    const landlock_path_beneath_attr rule{access, file.get()};
    syscall(SYS_landlock_add_rule, rules_.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
  }

  bool enforce() { return syscall(SYS_landlock_restrict_self, rules_.get(), 0) == 0; }

 private:
  FileDescriptor rules_;
};

void allow_cuda_files(LandlockRules& rules) {
  for (const char* path : {"/sys", "/proc/driver", "/proc/devices", "/proc/modules", "/proc/sys",
                           "/usr/lib", "/usr/lib64", "/usr/local/nvidia", "/usr/local/cuda"}) {
    rules.allow(path);
  }
  rules.allow("/proc/self/task", LandlockRules::kReadWrite);
  for (const auto& device : fs::directory_iterator("/dev")) {
    const std::string name = device.path().filename();
    if (name.starts_with("nvidia") || name == "dxg") rules.allow(device, LandlockRules::kReadWrite);
  }
}

bool restrict_files(const SandboxPolicy& policy) {
  LandlockRules rules;
  for (const char* path :
       {"/etc/ld.so.cache", "/dev/urandom", "/proc/self", "/proc/cpuinfo", "/proc/meminfo",
        "/proc/sys/vm", "/sys/devices/system", "/sys/fs/cgroup", "/sys/kernel/mm"}) {
    rules.allow(path);
  }
  for (const fs::path& directory : find_library_directories()) rules.allow(directory);
  for (const fs::path& path : policy.readable_paths) rules.allow(path);
  if (policy.allow_gpu) allow_cuda_files(rules);
  return rules.enforce();
}

}  // namespace

std::string enter_sandbox(const SandboxPolicy& policy, const std::function<void()>& start_driver) {
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  const bool has_landlock = restrict_files(policy);
  if (policy.allow_gpu && start_driver) start_driver();
  if (!restrict_syscalls(policy.allow_gpu)) return has_landlock ? "landlock" : "none";
  return has_landlock ? "seccomp, landlock" : "seccomp";
}

}  // namespace pga::engine
