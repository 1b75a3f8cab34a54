#pragma once

// Clients of this cluster's engine and job processes, which are started on demand. A query cancel
// interrupts each of their waits.

#include <string>

#include "ipc/engine_client.h"

namespace pga::pg {

// On a cache miss in the engine, the client reads the model with this hash from the catalog, with
// the current role's privileges.
ipc::EngineClient make_engine_client(const std::string& model_hash = {});
ipc::EngineClient make_job_client(const std::string& model_hash = {});

// For a model that comes from another source.
ipc::EngineClient make_engine_client(ipc::EngineClient::ReadModel read_model);

// For a caller that has other events to handle while it waits.
ipc::Channel connect_to_engine(ipc::Channel::Wait wait);

}  // namespace pga::pg
