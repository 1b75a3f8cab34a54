#pragma once

#include "extension/pg/postgres_api.h"
#include "ipc/engine_client.h"

namespace pga::pg {

void install_prefetch_hooks();

// Decorates an EngineClient with prefetching. A query calls a SQL function for one image at a time,
// which would leave the engine idle, so the images that it will probably pass next are sent early.
// Outcomes are matched by the stored value, so a misprediction only wastes work. The prefetching
// state belongs to the running query, and outlives this object.
class PrefetchingClient {
 public:
  explicit PrefetchingClient(ipc::EngineClient engine) : engine_(std::move(engine)) {}

  // Like EngineClient::process_input(), for a bytea.
  ipc::Outcome process_image(const ipc::Operation& operation, Datum image) const;

 private:
  ipc::EngineClient engine_;
};

}  // namespace pga::pg
