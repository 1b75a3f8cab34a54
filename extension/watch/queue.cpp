#include "extension/watch/queue.h"

#include "extension/catalog/catalog_call.h"
#include "extension/pg/session_state.h"
#include "extension/watch/launcher.h"

extern "C" {
#include <catalog/pg_type.h>
#include <executor/spi.h>
#include <utils/builtins.h>
#include <utils/lsyscache.h>
}

namespace pga::pg {
namespace {

// This runs for every written row, so it is a cached plan and not a catalog function. No name in
// the statement depends on the search path.
void insert_entry(Datum watch_id, Datum key, bool replace) {
  SPI_connect();
  static SPIPlanPtr plan = nullptr;
  if (plan == nullptr) {
    Oid types[] = {TEXTOID, TEXTARRAYOID, BOOLOID};
    SPIPlanPtr prepared = SPI_prepare_cursor(
        "INSERT INTO annotate_catalog.queue (watch, lane, key, replace) VALUES ($1, 0, $2, $3)", 3,
        types, CURSOR_OPT_GENERIC_PLAN);
    SPI_keepplan(prepared);
    plan = prepared;
  }
  Datum values[] = {watch_id, key, BoolGetDatum(replace)};
  SPI_execute_plan(plan, values, nullptr, false, 0);
  SPI_finish();
}

}  // namespace

Datum format_key_value(Oid type, Datum value) {
  constexpr const char* kOutputSettings[][2] = {
      {"DateStyle", "ISO"},    {"TimeZone", "UTC"},         {"IntervalStyle", "iso_8601"},
      {"bytea_output", "hex"}, {"extra_float_digits", "1"}, {"search_path", "pg_catalog"}};
  Oid output_function = InvalidOid;
  bool is_varlena = false;
  getTypeOutputInfo(type, &output_function, &is_varlena);
  const char* text = nullptr;
  run_in_config_scope([&] {
    // The output of the common key types depends on no setting, so they skip that cost.
    if (type != INT4OID && type != INT8OID && type != UUIDOID && type != TEXTOID) {
      for (const auto& [name, setting] : kOutputSettings) set_scoped_config(name, setting);
    }
    text = OidOutputFunctionCall(output_function, value);
  });
  return CStringGetTextDatum(text);
}

void enqueue_row(Datum watch_id, Datum key, bool replace) {
  call([&] { run_as_role(get_catalog_owner(), 0, [&] { insert_entry(watch_id, key, replace); }); });
  wake_worker_at_commit();
}

}  // namespace pga::pg

SQL_FUNCTION(key_text) {
  return pga::pg::call([&] {
    return pga::pg::format_key_value(get_fn_expr_argtype(fcinfo->flinfo, 0), PG_GETARG_DATUM(0));
  });
}
