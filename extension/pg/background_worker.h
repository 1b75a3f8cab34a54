#pragma once

#include <string_view>

#include "extension/pg/postgres_api.h"

namespace pga::pg {

// With kNone, a worker starts before recovery ends, so also on a standby.
enum class DatabaseAccess { kNone, kReadWrite };

// Returns false when no worker slot is free. Raises no error, so a commit callback may call it.
bool request_background_worker(std::string_view name, std::string_view function,
                               DatabaseAccess access, Oid argument = InvalidOid) noexcept;

}  // namespace pga::pg
