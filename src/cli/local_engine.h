#pragma once

#include <filesystem>

#include "ipc/channel.h"
#include "ipc/child_process.h"

namespace pga::cli {

// An engine that runs as a child of this process. A client's wait starts it, and restarts it after
// a crash.
class LocalEngine {
 public:
  explicit LocalEngine(ipc::EngineSettings settings);
  ~LocalEngine();

  ipc::Channel connect();

 private:
  void ensure_running();

  ipc::EngineSettings settings_;
  std::filesystem::path directory_;
  FileDescriptor listener_;
  ipc::ChildProcess child_;
};

}  // namespace pga::cli
