#include "ipc/resource_limits.h"

#include <sched.h>

#include <algorithm>
#include <fstream>
#include <thread>

namespace pga::ipc {
namespace {

namespace fs = std::filesystem;

// Returns nullopt for a missing file, and for "max" or -1, which mean no limit.
std::optional<int64_t> read_limit(std::istream&& file) {
  int64_t value = 0;
  return file >> value && value > 0 ? std::optional(value) : std::nullopt;
}

template <typename Value>
void lower_limit(std::optional<Value>& limit, std::optional<Value> other) {
  if (other) limit = std::min(limit.value_or(*other), *other);
}

void apply_directory_limits(const fs::path& directory, CgroupLimits& limits) {
  for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
    lower_limit(limits.memory_bytes, read_limit(std::ifstream(directory / name)));
  }
  const auto apply_quota = [&](std::optional<int64_t> quota, std::optional<int64_t> period) {
    if (!quota || !period) return;
    lower_limit(limits.cores,
                std::optional(static_cast<double>(*quota) / static_cast<double>(*period)));
  };
  apply_quota(read_limit(std::ifstream(directory / "cpu.cfs_quota_us")),
              read_limit(std::ifstream(directory / "cpu.cfs_period_us")));
  int64_t quota = 0;
  int64_t period = 0;
  if (std::ifstream(directory / "cpu.max") >> quota >> period) apply_quota(quota, period);
}

}  // namespace

CgroupLimits read_cgroup_limits(const fs::path& root) {
  CgroupLimits limits;
  std::ifstream memberships(root / "proc/self/cgroup");
  std::string id;
  std::string controllers;  // Empty in version 2.
  std::string path;
  while (std::getline(memberships, id, ':') && std::getline(memberships, controllers, ':') &&
         std::getline(memberships, path)) {
    // A container may have its own cgroup mounted as the root, and none of the path below it.
    fs::path directory = root / "sys/fs/cgroup" / controllers;
    apply_directory_limits(directory, limits);
    for (const fs::path& part : fs::path(path).relative_path()) {
      apply_directory_limits(directory /= part, limits);
    }
  }
  return limits;
}

int count_usable_cores() {
  cpu_set_t affinity;
  const double cores = sched_getaffinity(0, sizeof affinity, &affinity) == 0
                           ? CPU_COUNT(&affinity)
                           : static_cast<int>(std::thread::hardware_concurrency());
  // Rounded down, since a cgroup that exceeds its quota is throttled with PostgreSQL in it.
  return std::max(1, static_cast<int>(std::min(cores, read_cgroup_limits().cores.value_or(cores))));
}

}  // namespace pga::ipc
