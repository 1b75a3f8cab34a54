#include "ipc/resource_limits.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <map>

namespace pga::ipc {
namespace {

CgroupLimits read_limits_from_files(const std::map<std::string, std::string>& files) {
  namespace fs = std::filesystem;
  const fs::path root = testing::TempDir() + "cgroups-" + std::to_string(getpid());
  for (const auto& [path, content] : files) {
    fs::create_directories((root / path).parent_path());
    std::ofstream(root / path) << content << '\n';
  }
  const CgroupLimits limits = read_cgroup_limits(root);
  fs::remove_all(root);
  return limits;
}

TEST(CgroupLimits, UsesTheLowestLimitAmongAncestorsInVersion2) {
  const CgroupLimits limits =
      read_limits_from_files({{"proc/self/cgroup", "0::/pod/database"},
                              {"sys/fs/cgroup/pod/memory.max", "2000"},
                              {"sys/fs/cgroup/pod/cpu.max", "max 100000"},
                              {"sys/fs/cgroup/pod/database/memory.max", "max"},
                              {"sys/fs/cgroup/pod/database/cpu.max", "150000 100000"},
                              {"sys/fs/cgroup/other/memory.max", "1"}});
  EXPECT_EQ(limits.memory_bytes, 2000);
  EXPECT_EQ(limits.cores, 1.5);
}

TEST(CgroupLimits, ReadsAContainersCgroupAtTheRootInVersion1) {
  const CgroupLimits limits = read_limits_from_files(
      {{"proc/self/cgroup", "5:memory:/docker/a\n4:cpu,cpuacct:/docker/a\n0::/"},
       {"sys/fs/cgroup/memory/memory.limit_in_bytes", "3000"},
       {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000"},
       {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000"}});
  EXPECT_EQ(limits.memory_bytes, 3000);
  EXPECT_EQ(limits.cores, 0.5);
}

TEST(CgroupLimits, AreAbsentWithoutAQuota) {
  const CgroupLimits limits =
      read_limits_from_files({{"proc/self/cgroup", "4:cpu:/"},
                              {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1"},
                              {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000"}});
  EXPECT_FALSE(limits.memory_bytes);
  EXPECT_FALSE(limits.cores);
}

}  // namespace
}  // namespace pga::ipc
