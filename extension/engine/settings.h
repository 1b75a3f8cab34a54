#pragma once

#include "ipc/engine_settings.h"

namespace pga::pg {

// Defines the pg_annotate.* configuration parameters.
void define_settings();

bool is_engine_enabled();
int get_max_helper_workers();
int get_watch_timeout();  // In milliseconds.
ipc::EngineSettings get_engine_settings();

}  // namespace pga::pg
