#pragma once

// Models in the catalog. Each function checks the caller's privileges.

#include <string>
#include <string_view>

#include "extension/pg/postgres_api.h"

namespace pga::pg {

// Returns the hash that identifies a model in the engine. `name` is text, and may end in @version.
std::string resolve_model_hash(Datum name);

// Returns the model file, allocated in the current memory context.
std::string_view read_model_bytes(const std::string& hash);

void check_may_store_model(Datum name);

// Like resolve_model_hash(), for a model that mean_vector trained. Locks it against changes until
// the transaction ends.
std::string lock_model_to_extend(Datum name);

// Makes `bytes` the model's next and current version. Returns an annotate.stored_model.
Datum store_model(Datum name, std::string_view bytes, const std::string& summary,
                  int64_t skipped_count);

}  // namespace pga::pg
