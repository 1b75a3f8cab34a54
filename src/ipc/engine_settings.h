#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace pga::ipc {

// The administrator's settings, which the supervisor passes to a child as one JSON argument. The
// field names are its keys, and a supervisor may still be running after its engine is upgraded.
struct EngineSettings {
  int threads = 0;           // 0: one for each core.
  int memory_megabytes = 0;  // 0: half of the machine's, or a third of the cgroup's.
  int decode_milliseconds = 60'000;
  std::string device;
  std::string precision;
  std::string weights_directory;
  std::string sandbox;  // The mechanisms in force. Set by the child.

  bool operator==(const EngineSettings&) const = default;

  // In bytes. May read the cgroup's files.
  int64_t get_memory_limit() const;

  // Whether `name` is auto, cpu, cuda or cuda:N.
  static bool is_valid_device(std::string_view name);
  bool requires_gpu() const { return device.starts_with("cuda"); }
  // The N of cuda:N.
  std::optional<int> get_gpu_index() const;

  std::string to_argument() const;
  static EngineSettings from_argument(std::string_view argument);
};

}  // namespace pga::ipc
