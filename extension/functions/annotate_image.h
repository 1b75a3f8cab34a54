#pragma once

#include <string>
#include <vector>

#include "extension/pg/postgres_api.h"
#include "ipc/engine_client.h"

namespace pga::pg {

// Labels a bytea, with prefetching. The outcome fails only if the image or `words` are at fault.
ipc::Outcome label_image(const ipc::EngineClient& engine, ipc::LabelImage operation, Datum image,
                         const std::vector<std::string>& words);

}  // namespace pga::pg
