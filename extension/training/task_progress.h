#pragma once

#include <chrono>
#include <string>

#include "ipc/status_file.h"

#include "extension/pg/postgres_api.h"

namespace pga::pg {

// This session's row in annotate.progress, for the lifetime of the object.
class TaskProgress {
 public:
  // `source` may be InvalidOid, and `model` may be empty.
  TaskProgress(const std::string& task, Oid source, const std::string& model);

  void begin_phase(const std::string& phase, int64_t total_count);
  void set_done(int64_t done_count);

 private:
  ipc::StatusFile status_file_;
  std::chrono::steady_clock::time_point phase_start_;
};

}  // namespace pga::pg
