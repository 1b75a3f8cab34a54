#pragma once

// Calls of the SQL functions in the schema annotate_catalog.

#include <optional>
#include <vector>

#include "extension/pg/guard.h"

namespace pga::pg {

// nullopt is SQL's NULL.
using OptionalDatum = std::optional<Datum>;

// Returns the extension's owner. May raise an error: use it inside call().
Oid get_catalog_owner();

// The library also runs on the catalogs of earlier versions, until ALTER EXTENSION UPDATE.
bool has_catalog_function(const char* function);

// Calls annotate_catalog.`function` as the extension's owner, with a safe search path. The calling
// role is prepended to `arguments`, so that the function can check its privileges. A SECURITY
// DEFINER function could not determine that role.
OptionalDatum call_catalog(const char* function, const std::vector<OptionalDatum>& arguments,
                           Node* result_set = nullptr);

// Throws if the function returns NULL.
Datum call_catalog_non_null(const char* function, const std::vector<OptionalDatum>& arguments);

// Makes `value` the result of a SQL function.
Datum return_nullable(FunctionCallInfo fcinfo, OptionalDatum value);

}  // namespace pga::pg
