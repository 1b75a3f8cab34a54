#pragma once

#include <sys/types.h>

#include <atomic>
#include <chrono>
#include <optional>
#include <string>

#include "common/error.h"
#include "common/file_descriptor.h"
#include "ipc/engine_settings.h"

namespace pga::ipc {

// Runs pg_annotate_engine as a child of the calling process, one instance at a time.
class ChildProcess {
 public:
  struct ExitStatus {
    int wait_status;
    bool was_ready;  // Whether it had written to kReadyPipeDescriptor.

    bool was_killed() const;
    std::string describe_cause() const;
  };

  struct Options {
    std::string program;
    const char* mode;  // "engine" or "job"
    int niceness = 0;  // Added to the parent's.
    std::string working_directory = ".";
  };

  void start(const Options& options, int listener, const EngineSettings& settings);
  bool is_running() const { return pid_ != 0; }

  // Reaps the child if it has exited. Kills it if a signal has kept it stopped for too long, since
  // clients are waiting.
  std::optional<ExitStatus> reap();

  // Kills and reaps the child. Async-signal-safe.
  void stop() noexcept;

 private:
  void kill_if_stopped_too_long();

  std::atomic<pid_t> pid_ = 0;
  std::optional<std::chrono::steady_clock::time_point> stopped_since_;
  FileDescriptor ready_pipe_;
};

Error make_engine_start_error(const std::string& cause);

}  // namespace pga::ipc
