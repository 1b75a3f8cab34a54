#include "extension/pg/arguments.h"

#include "extension/pg/datum.h"

extern "C" {
#include <utils/fmgrprotos.h>
}

namespace pga::pg {

Datum get_required_argument(FunctionCallInfo fcinfo, int index, const char* name) {
  if (PG_ARGISNULL(index)) {
    throw Error(sqlstate::kNullValueNotAllowed, std::string(name) + " must not be null");
  }
  return PG_GETARG_DATUM(index);
}

int get_top_k_argument(FunctionCallInfo fcinfo, int index) {
  if (PG_ARGISNULL(index)) return 0;
  const int top_k = PG_GETARG_INT32(index);
  if (top_k < 1) {
    throw Error(sqlstate::kInvalidParameterValue,
                "top_k must be at least 1, not " + std::to_string(top_k),
                "Use NULL for the labels that pass the model's thresholds.");
  }
  return top_k;
}

std::string get_backbone_argument(FunctionCallInfo fcinfo, int index,
                                  std::string_view default_backbone) {
  return PG_ARGISNULL(index) ? std::string(default_backbone)
                             : get_utf8_text(PG_GETARG_DATUM(index));
}

std::string get_options_argument(FunctionCallInfo fcinfo, int index) {
  if (PG_ARGISNULL(index)) return "{}";
  return to_utf8(call(
      [&] { return DatumGetCString(DirectFunctionCall1(jsonb_out, PG_GETARG_DATUM(index))); }));
}

std::optional<std::string> get_column_argument(FunctionCallInfo fcinfo, int index) {
  if (PG_ARGISNULL(index)) return std::nullopt;
  return to_utf8(NameStr(*PG_GETARG_NAME(index)));
}

}  // namespace pga::pg
