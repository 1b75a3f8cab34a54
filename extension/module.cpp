// The entry points for loading the library and for starting the supervisor.

#include "extension/engine/settings.h"
#include "extension/engine/supervisor.h"
#include "extension/pg/guard.h"
#include "extension/prefetch/prefetching_client.h"
#include "extension/watch/launcher.h"

extern "C" {
#include <miscadmin.h>

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init() {  // NOLINT(bugprone-reserved-identifier)
  using namespace pga::pg;
  define_settings();
  install_prefetch_hooks();
  // The supervisor resumes the work that was queued when the server stopped.
  const bool is_client_backend = IsUnderPostmaster && MyBackendType == B_BACKEND;
  if ((is_client_backend || process_shared_preload_libraries_in_progress) && is_engine_enabled() &&
      !IsBinaryUpgrade) {
    guard(request_supervisor);
  }
}

PGDLLEXPORT void supervisor_main(Datum) {
  using namespace pga::pg;
  guard([] { run_supervisor(launch_pending_workers); });
}
}
