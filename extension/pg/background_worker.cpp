#include "extension/pg/background_worker.h"

extern "C" {
#include <miscadmin.h>
#include <postmaster/bgworker.h>
}

namespace pga::pg {

bool request_background_worker(std::string_view name, std::string_view function,
                               DatabaseAccess access, Oid argument) noexcept {
  const bool needs_database = access == DatabaseAccess::kReadWrite;
  BackgroundWorker worker{.bgw_name = "pg_annotate ",
                          .bgw_flags = BGWORKER_SHMEM_ACCESS |
                                       (needs_database ? BGWORKER_BACKEND_DATABASE_CONNECTION : 0),
                          .bgw_start_time = needs_database ? BgWorkerStart_RecoveryFinished
                                                           : BgWorkerStart_ConsistentState,
                          .bgw_restart_time = BGW_NEVER_RESTART,
                          .bgw_library_name = "pg_annotate",
                          .bgw_main_arg = ObjectIdGetDatum(argument)};
  name.copy(worker.bgw_name + strlen(worker.bgw_name), name.size());
  function.copy(worker.bgw_function_name, function.size());
  if (!process_shared_preload_libraries_in_progress) {
    return RegisterDynamicBackgroundWorker(&worker, nullptr);
  }
  worker.bgw_restart_time = 1;  // In seconds. It then also restarts after a server crash.
  RegisterBackgroundWorker(&worker);
  return true;
}

}  // namespace pga::pg
