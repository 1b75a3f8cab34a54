// The supervisor owns the listening sockets, so calls queue there while a child starts or restarts.
// Killing a background worker restarts the whole cluster, but killing its child does not.

#include "extension/engine/supervisor.h"

#include <dlfcn.h>

#include <array>

#include "common/file_lock.h"
#include "extension/engine/settings.h"
#include "extension/pg/background_worker.h"
#include "extension/pg/guard.h"
#include "ipc/channel.h"
#include "ipc/child_process.h"
#include "ipc/runtime_files.h"
#include "ipc/socket.h"
#include "spec/manifest.h"

extern "C" {
#include <miscadmin.h>
#include <postmaster/bgworker.h>
#include <postmaster/interrupt.h>
#include <storage/ipc.h>
#include <storage/latch.h>
#include <utils/guc.h>
#include <utils/memutils.h>
#include <utils/wait_event.h>
}

namespace pga::pg {
namespace {

constexpr int kMaxKillsDuringStart = 5;
// The longest interval between calls of `on_tick`. It is also how long the supervisor keeps
// rejecting clients after the engine is disabled.
constexpr long kTickMilliseconds = 500;

struct Service {
  const char* mode;
  const char* socket_path;
  int niceness;
  FileDescriptor listener;
  ipc::ChildProcess child;
  int failed_start_count = 0;
};

// Global, because signal handlers must reap the children. The server has a higher scheduling
// priority than the engine, and the engine than a job.
std::array<Service, 2> services{{{"engine", ipc::kEngineSocket, 5}, {"job", ipc::kJobSocket, 19}}};
Service& engine_service = services[0];

// Relative to this library, so that an installation can be moved.
std::filesystem::path get_engine_path() {
  Dl_info library{};
  dladdr(&services, &library);
  const std::filesystem::path directory = std::filesystem::path(library.dli_fname).parent_path();
  return (directory / PG_ANNOTATE_ENGINE_FROM_LIBRARY).lexically_normal();
}

void stop_children() {
  for (Service& service : services) service.child.stop();
}

void reject_pending_clients(const Service& service, const Error& error) {
  for (;;) {
    FileDescriptor socket = ipc::try_accept(service.listener.get());
    if (!socket.is_open()) return;
    ipc::Channel(std::move(socket)).send(ipc::Failure::from_error(error));
  }
}

void reap_child(Service& service) {
  const auto exit_status = service.child.reap();
  if (!exit_status) return;
  const std::string cause = exit_status->describe_cause();
  if (exit_status->wait_status != 0) {
    report(LOG, std::string("pg_annotate ") + service.mode + ": " + cause);
  }
  service.failed_start_count = exit_status->was_ready ? 0 : service.failed_start_count + 1;
  if (service.failed_start_count > (exit_status->was_killed() ? kMaxKillsDuringStart : 0)) {
    reject_pending_clients(service, ipc::make_engine_start_error(cause));
  }
}

void start_child(Service& service) {
  if (!is_engine_enabled()) return reject_pending_clients(service, make_engine_disabled_error());
  try {
    service.child.start({get_engine_path(), service.mode, service.niceness}, service.listener.get(),
                        get_engine_settings());
  } catch (const std::exception& error) {
    reject_pending_clients(service, ipc::make_engine_start_error(error.what()));
  }
}

void reload_settings() {
  const ipc::EngineSettings old_settings = get_engine_settings();
  call([] { ProcessConfigFile(PGC_SIGHUP); });
  if (!is_engine_enabled()) {
    stop_children();
  } else if (get_engine_settings() != old_settings) {
    // Calls in flight are retried on the new engine. A running job keeps its settings.
    engine_service.child.stop();
  }
}

void replace_engine_if_weights_changed() {
  static WeightFiles known_files;
  WeightFiles current_files = find_weight_files(get_share_directory(get_engine_path()),
                                                get_engine_settings().weights_directory);
  if (current_files != known_files) engine_service.child.stop();
  known_files = std::move(current_files);
}

// Waits for a signal, or for a client of a service that is not running.
WaitEvent wait_for_event(long timeout_milliseconds) {
#if PG_VERSION_NUM >= 170000
  WaitEventSet* events = CreateWaitEventSet(nullptr, services.size() + 2);
#else
  WaitEventSet* events = CreateWaitEventSet(CurrentMemoryContext, services.size() + 2);
#endif
  AddWaitEventToSet(events, WL_LATCH_SET, PGINVALID_SOCKET, MyLatch, nullptr);
  AddWaitEventToSet(events, WL_EXIT_ON_PM_DEATH, PGINVALID_SOCKET, nullptr, nullptr);
  for (Service& service : services) {
    if (service.child.is_running()) continue;
    AddWaitEventToSet(events, WL_SOCKET_READABLE, service.listener.get(), nullptr, &service);
  }
  WaitEvent event{};
  WaitEventSetWait(events, timeout_milliseconds, &event, 1, PG_WAIT_EXTENSION);
  FreeWaitEventSet(events);
  ResetLatch(MyLatch);
  return event;
}

void install_signal_handlers() {
  pqsignal(SIGHUP, SignalHandlerForConfigReload);
  pqsignal(SIGTERM, SignalHandlerForShutdownRequest);
  pqsignal(SIGCHLD, [](int) { SetLatch(MyLatch); });
  // A postmaster that runs as PID 1 would adopt an orphan, and treat its death as a backend crash.
  pqsignal(SIGQUIT, [](int signal_number) {
    stop_children();
    SignalHandlerForCrashExit(signal_number);
  });
  on_proc_exit([](int, Datum) { stop_children(); }, 0);
  BackgroundWorkerUnblockSignals();
}

}  // namespace

void run_supervisor(const std::function<void()>& on_tick) {
  // PostgreSQL 15 and 16 have no named shared memory to hold an election in.
  const FileDescriptor lock = try_lock(ipc::kSupervisorLock);
  if (!lock.is_open()) return;
  call([] { install_signal_handlers(); });
  for (Service& service : services) service.listener = ipc::listen_at(service.socket_path);

  while (!ShutdownRequestPending) {
    if (is_engine_enabled()) on_tick();
    const WaitEvent event = call([] { return wait_for_event(kTickMilliseconds); });
    if (event.events == 0 && !is_engine_enabled()) break;
    if (ConfigReloadPending) {
      ConfigReloadPending = false;
      reload_settings();
    }
    for (Service& service : services) reap_child(service);
    replace_engine_if_weights_changed();
    if (event.user_data != nullptr) start_child(*static_cast<Service*>(event.user_data));
  }
  stop_children();
  for (const Service& service : services) unlink(service.socket_path);
}

bool request_supervisor() {
  return is_locked(ipc::kSupervisorLock) ||
         request_background_worker("supervisor", "supervisor_main", DatabaseAccess::kNone);
}

Error make_engine_disabled_error() {
  return {sqlstate::kNotInPrerequisiteState, "the pg_annotate engine is turned off",
          "An administrator can set pg_annotate.enabled to on."};
}

}  // namespace pga::pg
