// The background workers that drain one database's queue with the cluster's engine. The first one
// starts helpers while its SQL, and not the engine, limits the rate.

#include <chrono>

#include "common/file_lock.h"
#include "extension/engine/client.h"
#include "extension/engine/settings.h"
#include "extension/pg/guard.h"
#include "extension/pg/latch.h"
#include "extension/watch/launcher.h"
#include "extension/watch/local_database.h"
#include "ipc/socket.h"
#include "worker/worker.h"

extern "C" {
#include <miscadmin.h>
#include <postmaster/interrupt.h>
#include <utils/guc.h>
}

namespace pga::pg {
namespace {

// How long a worker keeps running after it was last needed.
constexpr auto kIdleTimeout = std::chrono::seconds(2);
// Without a minimum sleep, a worker would wake at each commit of a busy writer, and compete with it
// for its core.
constexpr int kMinSleepMilliseconds = 25;

void wait_for_engine(int socket, bool writing) {
  if (!wait_for_socket(socket, writing, worker::kPollMilliseconds)) exit_if_database_is_locked();
}

void handle_signals() {
  check_for_interrupts();
  if (!ConfigReloadPending) return;
  ConfigReloadPending = false;
  call([] { ProcessConfigFile(PGC_SIGHUP); });
}

class LocalWorker {
 public:
  explicit LocalWorker(Oid database) : database_(database) {}

  // Runs one round, and returns whether there is work to do or to wait for.
  bool has_work() try {
    return worker_.run_round() != worker::State::kIdle || needs_polling();
  } catch (const ExtensionNotInstalled&) {
    return false;
  }

  // The loop of the database's first worker. Returns after kIdleTimeout without work.
  void drain_queue(int listener) try {
    auto last_needed = std::chrono::steady_clock::now();
    while (is_engine_enabled()) {
      // Consumes the wake-up connections.
      while (ipc::try_accept(listener).is_open()) {
      }
      const worker::State state = worker_.run_round();
      if (worker_.is_limited_by_sql()) request_helper(MyDatabaseId);
      const auto now = std::chrono::steady_clock::now();
      if (state != worker::State::kIdle || needs_polling()) last_needed = now;
      if (now - last_needed > (worker_.has_watches() ? kIdleTimeout : kIdleTimeout.zero())) return;
      if (state != worker::State::kBusy) {
        sleep_for(kMinSleepMilliseconds);
        wait_for_socket(listener, false, worker::kPollMilliseconds - kMinSleepMilliseconds);
      }
      handle_signals();
    }
  } catch (const ExtensionNotInstalled&) {
    return;
  }

  // The loop of a helper. Returns when it finds no work, or when the engine has been the bottleneck
  // for kIdleTimeout.
  void run_as_helper() try {
    auto last_needed = std::chrono::steady_clock::now();
    while (is_engine_enabled()) {
      const worker::State state = worker_.run_round();
      const auto now = std::chrono::steady_clock::now();
      if (worker_.is_limited_by_sql()) last_needed = now;
      if (state == worker::State::kIdle || now - last_needed > kIdleTimeout) return;
      if (state == worker::State::kWaiting) sleep_for(kMinSleepMilliseconds);
      handle_signals();
    }
  } catch (const ExtensionNotInstalled&) {
    return;
  }

 private:
  bool needs_polling() {
    bool found = false;
    database_.run_transaction([&] {
      found = database_.execute_query("SELECT annotate_catalog.needs_polling()", {})[0][0] == "t";
    });
    return found;
  }

  LocalDatabase database_;
  worker::Worker worker_{database_, [] { return connect_to_engine(wait_for_engine); },
                         log_worker_message};
};

void run_worker(Oid database) {
  const WorkerFiles files(database);
  FileDescriptor lock = try_lock(files.lock);
  if (!lock.is_open()) return;
  // The marker is absent while connecting, so that a dropped database is not retried forever.
  unlink(files.marker.c_str());
  LocalWorker worker(database);
  files.create_marker();
  {
    const FileDescriptor listener = ipc::listen_at(files.socket.c_str());
    worker.drain_queue(listener.get());
    unlink(files.socket.c_str());
  }
  if (!is_engine_enabled()) return;
  unlink(files.marker.c_str());
  // A commit may have woken this worker just as it stopped listening. A later one leaves a marker.
  const bool has_missed_work = worker.has_work();
  lock = {};
  if (has_missed_work || access(files.marker.c_str(), F_OK) == 0) wake_worker(database);
}

}  // namespace
}  // namespace pga::pg

extern "C" PGDLLEXPORT void worker_main(Datum database) {
  pga::pg::guard([&] { pga::pg::run_worker(DatumGetObjectId(database)); });
}

extern "C" PGDLLEXPORT void helper_main(Datum database) {
  pga::pg::guard([&] {
    const pga::FileDescriptor slot = pga::pg::acquire_helper_slot();
    if (slot.is_open()) pga::pg::LocalWorker(DatumGetObjectId(database)).run_as_helper();
  });
}
