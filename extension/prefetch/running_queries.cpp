#include "extension/prefetch/running_queries.h"

#include "extension/pg/guard.h"

extern "C" {
#include <executor/executor.h>
#include <miscadmin.h>
}

namespace pga::pg {
namespace {

const RunningQuery* innermost = nullptr;
uint64 run_count = 0;
void (*before_end_callback)(QueryDesc*) = nullptr;
ExecutorRun_hook_type next_run_hook = nullptr;
ExecutorEnd_hook_type next_end_hook = nullptr;

// The other arguments differ between versions of PostgreSQL.
template <typename... Rest>
void executor_run_hook(QueryDesc* query, Rest... rest) {
  RunningQuery running{.query = query,
                       .run_id = ++run_count,
                       .start_time = std::chrono::steady_clock::now(),
                       .owner = CurrentResourceOwner,
                       .outer = innermost};
  GetUserIdAndSecContext(&running.user, &running.security_context);
  innermost = &running;
  PG_TRY();
  {
    (next_run_hook != nullptr ? next_run_hook : standard_ExecutorRun)(query, rest...);
  }
  PG_FINALLY();
  {
    innermost = running.outer;
  }
  PG_END_TRY();
}

void executor_end_hook(QueryDesc* query) {
  guard([&] { before_end_callback(query); });
  (next_end_hook != nullptr ? next_end_hook : standard_ExecutorEnd)(query);
}

}  // namespace

const RunningQuery* get_innermost_query() {
  return innermost;
}

void track_queries(void (*before_end)(QueryDesc*)) {
  before_end_callback = before_end;
  next_run_hook =
      std::exchange(ExecutorRun_hook, static_cast<ExecutorRun_hook_type>(executor_run_hook));
  next_end_hook = std::exchange(ExecutorEnd_hook, executor_end_hook);
}

}  // namespace pga::pg
