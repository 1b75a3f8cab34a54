#include "ipc/engine_settings.h"

#include <unistd.h>

#include <nlohmann/json.hpp>

#include "ipc/resource_limits.h"

namespace pga::ipc {
namespace {

constexpr std::string_view kGpuIndexPrefix = "cuda:";

}  // namespace

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(EngineSettings, threads, memory_megabytes, decode_milliseconds,
                                   device, precision, weights_directory)

int64_t EngineSettings::get_memory_limit() const {
  if (memory_megabytes > 0) return int64_t{memory_megabytes} << 20;
  // In a container, the engine and a job together leave a third to PostgreSQL.
  return std::min(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 2,
                  read_cgroup_limits().memory_bytes.value_or(INT64_MAX) / 3);
}

bool EngineSettings::is_valid_device(std::string_view name) {
  if (!name.starts_with(kGpuIndexPrefix)) return name == "auto" || name == "cpu" || name == "cuda";
  name.remove_prefix(kGpuIndexPrefix.size());
  return !name.empty() && name.size() <= 3 && name.find_first_not_of("0123456789") == name.npos;
}

std::optional<int> EngineSettings::get_gpu_index() const {
  if (!device.starts_with(kGpuIndexPrefix)) return std::nullopt;
  return std::stoi(device.substr(kGpuIndexPrefix.size()));
}

std::string EngineSettings::to_argument() const {
  return nlohmann::json(*this).dump();
}

EngineSettings EngineSettings::from_argument(std::string_view argument) {
  return nlohmann::json::parse(argument);
}

}  // namespace pga::ipc
