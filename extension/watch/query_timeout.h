#pragma once

#include <functional>

#include "extension/pg/postgres_api.h"

extern "C" {
#include <datatype/timestamp.h>
}

namespace pga::pg {

// Runs a worker's query on a user's table, and throws SQLSTATE 54PGA if it has not finished
// pg_annotate.watch_timeout after `start`. A trigger can catch the cancellation, so a query that
// keeps running terminates the process, and queries on its table then fail for a minute.
void run_with_query_timeout(Oid table, TimestampTz start, const std::function<void()>& query);

}  // namespace pga::pg
