#include "extension/training/task_progress.h"

#include <filesystem>

#include "extension/pg/datum.h"
#include "ipc/runtime_files.h"

extern "C" {
#include <miscadmin.h>
}

namespace pga::pg {
namespace {

std::string get_status_path_prefix() {
  return ipc::kProgressPrefix + std::to_string(MyDatabaseId) + ".";
}

}  // namespace

TaskProgress::TaskProgress(const std::string& task, Oid source, const std::string& model)
    : status_file_(get_status_path_prefix() + std::to_string(MyProcPid)) {
  status_file_.update({{"task", task},
                       {"phase", "counting rows"},
                       {"pid", MyProcPid},
                       {"role", GetUserId()},
                       {"started", time(nullptr)}});
  if (source != InvalidOid) status_file_.update({{"source", source}});
  if (!model.empty()) status_file_.update({{"model", model}});
}

void TaskProgress::begin_phase(const std::string& phase, int64_t total_count) {
  phase_start_ = std::chrono::steady_clock::now();
  status_file_.update({{"phase", phase}, {"total", total_count}, {"done", 0}, {"rate", nullptr}});
}

void TaskProgress::set_done(int64_t done_count) {
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - phase_start_;
  status_file_.update(
      {{"done", done_count}, {"rate", static_cast<double>(done_count) / elapsed.count()}});
}

}  // namespace pga::pg

// Returns the status files of this database's running tasks, as a JSON array.
SQL_FUNCTION(running_tasks) {
  using namespace pga;
  const std::string prefix = pg::get_status_path_prefix();
  std::string statuses;
  for (const auto& entry : std::filesystem::directory_iterator(ipc::kRuntimeDirectory)) {
    if (!entry.path().string().starts_with(prefix)) continue;
    if (const auto status = ipc::StatusFile::read(entry.path())) {
      statuses += (statuses.empty() ? "" : ",") + *status;
    }
  }
  return pg::make_text_datum("[" + statuses + "]");
}
