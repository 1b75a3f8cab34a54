#pragma once

// Limits what an exploited decoder or parser can do as the server's system user.

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace pga::engine {

struct SandboxPolicy {
  // Files and directory trees, in addition to the system's libraries and hardware descriptions.
  std::vector<std::filesystem::path> readable_paths;
  bool allow_gpu = false;
};

// Irreversibly restricts this process, which must not have started a thread yet. Open descriptors
// stay usable. Returns the mechanisms in force: "seccomp, landlock", one of them, or "none".
//
// CUDA's driver starts only if it may try system calls that the seccomp filter denies, such as
// connect(). So `start_driver` runs after Landlock, which its threads inherit, and before the
// filter, which the kernel then applies to all threads.
std::string enter_sandbox(const SandboxPolicy& policy,
                          const std::function<void()>& start_driver = {});

}  // namespace pga::engine
