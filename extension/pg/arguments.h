#pragma once

// Accessors for the arguments that several SQL functions share. All text is returned as UTF-8.

#include <optional>
#include <string>

#include "ipc/messages.h"

#include "extension/pg/postgres_api.h"

namespace pga::pg {

// Throws if the argument is NULL. `name` is for the error message.
Datum get_required_argument(FunctionCallInfo fcinfo, int index, const char* name);

// Returns 0 for NULL.
int get_top_k_argument(FunctionCallInfo fcinfo, int index);

std::string get_backbone_argument(FunctionCallInfo fcinfo, int index,
                                  std::string_view default_backbone = ipc::kDefaultBackbone);

// Returns the text of a jsonb argument, or "{}" for NULL.
std::string get_options_argument(FunctionCallInfo fcinfo, int index);

// For an argument of type name.
std::optional<std::string> get_column_argument(FunctionCallInfo fcinfo, int index);

}  // namespace pga::pg
