#pragma once

#include <chrono>

#include "extension/pg/postgres_api.h"

extern "C" {
#include <executor/execdesc.h>
#include <utils/resowner.h>
}

namespace pga::pg {

// A query inside ExecutorRun, and the session's state when that call began.
struct RunningQuery {
  QueryDesc* query;
  uint64 run_id;  // Unique in this process.
  std::chrono::steady_clock::time_point start_time;
  ResourceOwner owner;
  Oid user;
  int security_context;
  const RunningQuery* outer;
};

// Returns null if no query is running, or if it began before this library was loaded.
const RunningQuery* get_innermost_query();

// Installs the executor hooks. `before_end` is called for each query that ends without an error.
void track_queries(void (*before_end)(QueryDesc*));

}  // namespace pga::pg
