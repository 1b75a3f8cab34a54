#include "extension/catalog/catalog_call.h"

#include "extension/pg/session_state.h"

extern "C" {
#include <access/htup_details.h>
#include <catalog/namespace.h>
#include <catalog/pg_collation.h>
#include <catalog/pg_namespace.h>
#include <nodes/value.h>
#include <parser/parse_func.h>
#include <utils/lsyscache.h>
#include <utils/syscache.h>
}

namespace pga::pg {
namespace {

constexpr const char* kSchema = "annotate_catalog";

// By default Citus hides its shards, rejects changes to them, and rejects reading the model tables
// during a query on a shard.
void allow_work_on_citus_shards() {
  constexpr const char* kSettings[][2] = {{"citus.override_table_visibility", "off"},
                                          {"citus.enable_manual_changes_to_shards", "on"},
                                          {"citus.allow_nested_distributed_execution", "on"}};
  for (const auto& [name, value] : kSettings) {
    if (GetConfigOption(name, true, false) == nullptr) return;
    set_scoped_config(name, value, PGC_SUSET);
  }
}

Oid find_function(const char* name, bool missing_ok) {
  List* qualified_name =
      lappend(lappend(NIL, makeString(pstrdup(kSchema))), makeString(pstrdup(name)));
  return LookupFuncName(qualified_name, -1, nullptr, missing_ok);
}

NullableDatum invoke_function(const char* name, Oid caller,
                              const std::vector<OptionalDatum>& arguments, Node* result_set) {
  FmgrInfo function;
  fmgr_info(find_function(name, false), &function);
  LOCAL_FCINFO(call_info, FUNC_MAX_ARGS);
  InitFunctionCallInfoData(*call_info, &function, 1, DEFAULT_COLLATION_OID, nullptr, result_set);
  call_info->args[0] = {ObjectIdGetDatum(caller), false};
  for (const OptionalDatum& argument : arguments) {
    call_info->args[call_info->nargs++] = {argument.value_or(0), !argument};
  }
  if (call_info->nargs != function.fn_nargs) {
    elog(ERROR, "%s.%s expects %d arguments, not %d", kSchema, name, function.fn_nargs,
         call_info->nargs);
  }
  const Datum result = FunctionCallInvoke(call_info);
  return {result, call_info->isnull};
}

NullableDatum invoke_as_owner(const char* name, const std::vector<OptionalDatum>& arguments,
                              Node* result_set) {
  const Oid caller = GetUserId();
  NullableDatum result{};
  run_as_role(get_catalog_owner(), 0, [&] {
    run_in_config_scope([&] {
      set_scoped_config("search_path", "pg_catalog, pg_temp");
      // Any role may set debug_print_plan, and the plans' constants would reveal other roles' rows.
      if (Debug_print_plan) set_scoped_config("debug_print_plan", "off");
      allow_work_on_citus_shards();
      result = invoke_function(name, caller, arguments, result_set);
    });
  });
  return result;
}

}  // namespace

Oid get_catalog_owner() {
  HeapTuple schema = SearchSysCache1(NAMESPACENAME, CStringGetDatum(kSchema));
  if (schema == nullptr) elog(ERROR, "schema \"%s\" does not exist", kSchema);
  const Oid owner = reinterpret_cast<Form_pg_namespace>(GETSTRUCT(schema))->nspowner;
  ReleaseSysCache(schema);
  return owner;
}

bool has_catalog_function(const char* function) {
  Oid function_oid = InvalidOid;
  call([&] {
    run_as_role(get_catalog_owner(), 0, [&] { function_oid = find_function(function, true); });
  });
  return OidIsValid(function_oid);
}

OptionalDatum call_catalog(const char* function, const std::vector<OptionalDatum>& arguments,
                           Node* result_set) {
  try {
    const NullableDatum result =
        call([&] { return invoke_as_owner(function, arguments, result_set); });
    return result.isnull ? OptionalDatum() : result.value;
  } catch (const ServerError& error) {
    // After a deliberate RAISE, a context that names internal functions does not help the user.
    const char* origin = error.data->funcname;
    if (origin != nullptr && strcmp(origin, "exec_stmt_raise") == 0) error.data->context = nullptr;
    throw;
  }
}

Datum call_catalog_non_null(const char* function, const std::vector<OptionalDatum>& arguments) {
  if (const OptionalDatum result = call_catalog(function, arguments)) return *result;
  throw Error(sqlstate::kInternalError,
              std::string("catalog function ") + function + " returned NULL");
}

Datum return_nullable(FunctionCallInfo fcinfo, OptionalDatum value) {
  fcinfo->isnull = !value;
  return value.value_or(0);
}

}  // namespace pga::pg

// Implements each public function that forwards to the catalog function of the same name.
SQL_FUNCTION(forward_to_catalog) {
  using namespace pga::pg;
  std::vector<OptionalDatum> arguments(PG_NARGS());
  for (int i = 0; i < PG_NARGS(); ++i) {
    if (!PG_ARGISNULL(i)) arguments[i] = PG_GETARG_DATUM(i);
  }
  const char* name = call([&] { return get_func_name(fcinfo->flinfo->fn_oid); });
  return return_nullable(fcinfo, call_catalog(name, arguments, fcinfo->resultinfo));
}
