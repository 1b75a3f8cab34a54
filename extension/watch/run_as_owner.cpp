// Runs a watch's queries on a user's table, as its owner.

#include "extension/pg/datum.h"
#include "extension/pg/session_state.h"
#include "extension/watch/query_timeout.h"

extern "C" {
#include <access/relation.h>
#include <access/xact.h>
#include <executor/tstoreReceiver.h>
#include <funcapi.h>
#include <tcop/pquery.h>
#include <tcop/tcopprot.h>
#include <tcop/utility.h>
#include <utils/builtins.h>
#include <utils/rel.h>
#include <utils/snapmgr.h>
#include <utils/timestamp.h>
}

namespace pga::pg {
namespace {

void check_result_types(TupleDesc actual, TupleDesc expected) {
  const int column_count = actual != nullptr ? actual->natts : 0;
  if (actual == nullptr || column_count != expected->natts) {
    elog(ERROR, "a watch's query returned %d columns, expected %d", column_count, expected->natts);
  }
  for (int i = 0; i < column_count; ++i) {
    const Oid actual_type = TupleDescAttr(actual, i)->atttypid;
    const Oid expected_type = TupleDescAttr(expected, i)->atttypid;
    if (actual_type == expected_type) continue;
    elog(ERROR, "column %d of a watch's query has type %s, expected %s", i + 1,
         format_type_be(actual_type), format_type_be(expected_type));
  }
}

// Policies are applied when a query is rewritten. So, as for a foreign key's checks, FORCE ROW
// LEVEL SECURITY is disabled for the statement itself, but not for the table's triggers or rules.
List* rewrite_statement(RawStmt* statement, const char* text, Oid parameter_type) {
  const auto rewrite = [&] {
    return pg_analyze_and_rewrite_fixedparams(static_cast<RawStmt*>(copyObjectImpl(statement)),
                                              text, &parameter_type, 1, nullptr);
  };
  const auto find_original = [](List* queries) -> ListCell* {
    for (int i = 0; i < list_length(queries); ++i) {
      if (list_nth_node(Query, queries, i)->querySource == QSRC_ORIGINAL) {
        return list_nth_cell(queries, i);
      }
    }
    return nullptr;
  };
  List* exempt_queries = NIL;
  run_as_role(GetUserId(), SECURITY_NOFORCE_RLS, [&] { exempt_queries = rewrite(); });
  const ListCell* original = find_original(exempt_queries);
  if (original != nullptr && list_length(exempt_queries) == 1) return exempt_queries;
  List* queries = rewrite();
  if (original != nullptr) *find_original(queries) = *original;
  return queries;
}

// Forces nested loops, so that each ticket is looked up by its key however small the table is.
List* plan_queries(List* queries, const char* text, ParamListInfo parameters) {
  List* plans = NIL;
  run_in_config_scope([&] {
    for (const char* name : {"enable_hashjoin", "enable_mergejoin", "jit"})
      set_scoped_config(name, "off");
    plans = pg_plan_queries(queries, text, 0, parameters);
  });
  return plans;
}

// If `result` is null, the statement's rows are discarded.
void run_statement(RawStmt* statement, const char* text, ParamListInfo parameters,
                   const ReturnSetInfo* result) {
  CommandCounterIncrement();
  Portal portal = CreateNewPortal();
  portal->visible = false;
  MemoryContext caller_memory = MemoryContextSwitchTo(portal->portalContext);
  PushActiveSnapshot(GetTransactionSnapshot());
  List* plans = plan_queries(rewrite_statement(statement, text, parameters->params[0].ptype), text,
                             parameters);
  PopActiveSnapshot();
  MemoryContextSwitchTo(caller_memory);
  PortalDefineQuery(portal, nullptr, text, CreateCommandTag(statement->stmt), plans, nullptr);
  PortalStart(portal, parameters, 0, InvalidSnapshot);

  DestReceiver* receiver = None_Receiver;
  if (result != nullptr) {
    check_result_types(portal->tupDesc, result->setDesc);
    receiver = CreateDestReceiver(DestTuplestore);
    SetTuplestoreDestReceiverParams(receiver, result->setResult, caller_memory, false, nullptr,
                                    nullptr);
  }
#if PG_VERSION_NUM >= 180000
  PortalRun(portal, FETCH_ALL, false, receiver, None_Receiver, nullptr);
#else
  PortalRun(portal, FETCH_ALL, false, true, receiver, None_Receiver, nullptr);
#endif
  PortalDrop(portal, false);
  CommandCounterIncrement();
}

void run_query(FunctionCallInfo fcinfo) {
  const int nest_level = NewGUCNestLevel();
  set_scoped_config("pg_annotate.labelling", "on");
  // Users' triggers expect the database's own search path. The query qualifies every name.
  set_scoped_config("search_path", nullptr);

  ParamListInfo parameters = makeParamList(1);
  parameters->params[0] = {PG_GETARG_DATUM(2), false, PARAM_FLAG_CONST,
                           get_fn_expr_argtype(fcinfo->flinfo, 2)};
  const char* query = TextDatumGetCString(PG_GETARG_DATUM(1));
  List* statements = pg_parse_query(query);
  for (int i = 0; i < list_length(statements); ++i) {
    const bool is_last = i + 1 == list_length(statements);
    run_statement(list_nth_node(RawStmt, statements, i), query, parameters,
                  is_last ? reinterpret_cast<ReturnSetInfo*>(fcinfo->resultinfo) : nullptr);
  }
  AtEOXact_GUC(false, nest_level);  // Also undoes whatever a user's trigger has set.
}

void run_query_as_owner(FunctionCallInfo fcinfo) {
  call([&] {
    InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
    Relation table = relation_open(PG_GETARG_OID(0), AccessShareLock);
    const Oid owner = table->rd_rel->relowner;
    relation_close(table, NoLock);
    run_as_role(owner, SECURITY_RESTRICTED_OPERATION, [&] { run_query(fcinfo); });
  });
}

}  // namespace
}  // namespace pga::pg

SQL_FUNCTION(run_as_owner) {
  pga::pg::run_query_as_owner(fcinfo);
  return 0;
}

SQL_FUNCTION(run_with_timeout) {
  pga::pg::run_with_query_timeout(PG_GETARG_OID(0), PG_GETARG_TIMESTAMPTZ(3),
                                  [&] { pga::pg::run_query_as_owner(fcinfo); });
  return 0;
}
