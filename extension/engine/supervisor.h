#pragma once

#include <functional>

#include "common/error.h"

namespace pga::pg {

// Asks the postmaster for the background worker that starts and reaps the engine, unless it is
// running. Returns false if no worker slot is free.
bool request_supervisor();

// The main loop of that worker. Returns at once if another supervisor is running. While the engine
// is enabled, it calls `on_tick` before each wait.
void run_supervisor(const std::function<void()>& on_tick);

Error make_engine_disabled_error();

}  // namespace pga::pg
