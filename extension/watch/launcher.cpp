#include "extension/watch/launcher.h"

#include <filesystem>

#include "common/file_lock.h"
#include "extension/engine/settings.h"
#include "extension/engine/supervisor.h"
#include "extension/pg/background_worker.h"
#include "extension/pg/guard.h"
#include "ipc/runtime_files.h"
#include "ipc/socket.h"

extern "C" {
#include <access/heapam.h>
#include <access/xact.h>
#include <access/xlog.h>
#include <catalog/pg_database.h>
#include <miscadmin.h>
#include <postmaster/bgworker.h>
#include <tcop/tcopprot.h>
}

namespace pga::pg {
namespace {

bool should_wake_at_commit = false;

void on_transaction_event(XactEvent event, void*) {
  const bool is_durable = event == XACT_EVENT_COMMIT || event == XACT_EVENT_PREPARE;
  if (is_durable && should_wake_at_commit) wake_worker(MyDatabaseId);
  if (is_durable || event == XACT_EVENT_ABORT) should_wake_at_commit = false;
}

void start_worker_if_stopped(Oid database, const WorkerFiles& files) {
  if (is_locked(files.lock)) return;
  request_background_worker("worker", "worker_main", DatabaseAccess::kReadWrite, database);
}

}  // namespace

WorkerFiles::WorkerFiles(Oid database)
    : socket(ipc::kWorkerSocketPrefix + std::to_string(database)),
      lock(ipc::kWorkerLockPrefix + std::to_string(database)),
      marker(ipc::kPendingWorkPrefix + std::to_string(database)) {}

void WorkerFiles::create_marker() const {
  const FileDescriptor file(open(marker.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
}

void wake_worker(Oid database) noexcept {
  if (!is_engine_enabled() || IsBinaryUpgrade) return;
  try {
    const WorkerFiles files(database);
    if (ipc::try_connect(files.socket.c_str()).is_open()) return;
    files.create_marker();
    request_supervisor();
    start_worker_if_stopped(database, files);
  } catch (const std::exception&) {
    return;  // The transaction has committed. Its work waits until a later commit wakes the worker.
  }
}

void wake_worker_at_commit() {
  [[maybe_unused]] static const bool is_registered = call([] {
    RegisterXactCallback(on_transaction_event, nullptr);
    return true;
  });
  should_wake_at_commit = true;
}

void request_helper(Oid database) {
  for (int slot = 0; slot < get_max_helper_workers(); ++slot) {
    if (is_locked(ipc::kHelperLockPrefix + std::to_string(slot))) continue;
    request_background_worker("helper", "helper_main", DatabaseAccess::kReadWrite, database);
    return;
  }
}

FileDescriptor acquire_helper_slot() {
  FileDescriptor lock;
  for (int slot = 0; slot < get_max_helper_workers() && !lock.is_open(); ++slot) {
    lock = try_lock(ipc::kHelperLockPrefix + std::to_string(slot));
  }
  return lock;
}

void launch_pending_workers() {
  static bool is_survey_started = false;
  if (RecoveryInProgress()) return;
  is_survey_started = is_survey_started || request_background_worker("survey", "survey_main",
                                                                     DatabaseAccess::kReadWrite);
  const std::string_view prefix = ipc::kPendingWorkPrefix;
  for (const auto& entry : std::filesystem::directory_iterator(ipc::kRuntimeDirectory)) {
    const std::string path = entry.path();
    if (!path.starts_with(prefix)) continue;
    const Oid database = atooid(path.c_str() + prefix.size());
    start_worker_if_stopped(database, WorkerFiles(database));
  }
}

}  // namespace pga::pg

// Wakes every database's worker once, since marker files do not reliably survive a restart.
extern "C" PGDLLEXPORT void survey_main(Datum) {
  pqsignal(SIGTERM, die);
  BackgroundWorkerUnblockSignals();
  BackgroundWorkerInitializeConnection(nullptr, nullptr, 0);
  StartTransactionCommand();
  Relation databases = table_open(DatabaseRelationId, AccessShareLock);
  TableScanDesc scan = table_beginscan_catalog(databases, 0, nullptr);
  while (HeapTuple row = heap_getnext(scan, ForwardScanDirection)) {
    const auto* database = reinterpret_cast<Form_pg_database>(GETSTRUCT(row));
    if (database->datallowconn && !database->datistemplate) pga::pg::wake_worker(database->oid);
  }
  table_endscan(scan);
  table_close(databases, AccessShareLock);
  CommitTransactionCommand();
}

SQL_FUNCTION(wake_worker) {
  pga::pg::wake_worker_at_commit();
  PG_RETURN_VOID();
}
