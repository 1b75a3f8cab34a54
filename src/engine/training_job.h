#pragma once

#include "ipc/channel.h"
#include "ipc/engine_settings.h"

namespace pga::engine {

// Runs the one job that `client` sends: train, define, evaluate, suspects or suggest. Exits the
// process if the client disconnects.
void run_job(ipc::Channel& client, const ipc::EngineSettings& settings);

}  // namespace pga::engine
