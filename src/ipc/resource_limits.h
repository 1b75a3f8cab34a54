#pragma once

// The CPU and memory limits of this process: the machine's, or a container's.

#include <cstdint>
#include <filesystem>
#include <optional>

namespace pga::ipc {

struct CgroupLimits {
  std::optional<int64_t> memory_bytes;
  std::optional<double> cores;
};

// The lowest limits of this process's cgroups and their ancestors, in version 1 or 2. `root` is a
// parameter for tests.
CgroupLimits read_cgroup_limits(const std::filesystem::path& root = "/");

// The lower of the CPU affinity's size and the cgroup's quota, and at least 1.
int count_usable_cores();

}  // namespace pga::ipc
