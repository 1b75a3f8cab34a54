#include "extension/prefetch/image_source.h"

#include "extension/pg/guard.h"
#include "extension/pg/image_datum.h"

extern "C" {
#include <access/xact.h>
#include <catalog/pg_type.h>
#include <miscadmin.h>
#include <nodes/nodeFuncs.h>
#include <optimizer/clauses.h>
#include <optimizer/optimizer.h>
}

namespace pga::pg {
namespace {

bool is_table_scan(const Plan* plan) {
  return IsA(plan, SeqScan) || IsA(plan, IndexScan) || IsA(plan, BitmapHeapScan);
}

bool is_repeatable(List* expressions) {
  auto* node = reinterpret_cast<Node*>(expressions);
  return !contain_volatile_functions(node) && !contain_subplans(node);
}

bool has_repeatable_conditions(Plan* scan) {
  if (!is_repeatable(scan->qual)) return false;
  if (IsA(scan, IndexScan)) {
    return is_repeatable(castNode(IndexScan, scan)->indexqualorig) &&
           is_repeatable(castNode(IndexScan, scan)->indexorderbyorig);
  }
  return IsA(scan, SeqScan) || is_repeatable(castNode(BitmapHeapScan, scan)->bitmapqualorig);
}

// Whether a second execution returns the same rows, has no side effects, and depends on the rest of
// the plan only through `constant_parameters`.
bool is_reexecutable(Plan* plan, const Bitmapset* constant_parameters) {
  Plan* scan = IsA(plan, Sort) ? outerPlan(plan) : plan;
  if (!is_table_scan(scan) || !has_repeatable_conditions(scan)) return false;
  if (scan != plan && (scan->initPlan != NIL || !is_repeatable(scan->targetlist))) return false;
  return bms_is_subset(plan->allParam, constant_parameters);
}

// Adds the node's parameters that keep their values from now on: the results of subqueries that
// run only once, and the EvalPlanQual parameter, on which every scan under an UPDATE or a row lock
// nominally depends.
Bitmapset* add_constant_parameters(Bitmapset* constant_parameters, const PlanState* node) {
  Plan* const plan = node->plan;
  if (IsA(plan, ModifyTable)) {
    constant_parameters =
        bms_add_member(constant_parameters, castNode(ModifyTable, plan)->epqParam);
  } else if (IsA(plan, LockRows)) {
    constant_parameters = bms_add_member(constant_parameters, castNode(LockRows, plan)->epqParam);
  }
  for (int i = 0; i < list_length(node->initPlan); ++i) {
    const auto* subquery = static_cast<SubPlanState*>(list_nth(node->initPlan, i));
    if (!bms_is_empty(subquery->planstate->plan->extParam)) continue;
    for (int j = 0; j < list_length(subquery->subplan->setParam); ++j) {
      const int parameter = list_nth_int(subquery->subplan->setParam, j);
      const bool has_run = node->state->es_param_exec_vals[parameter].execPlan == nullptr;
      if (has_run) constant_parameters = bms_add_member(constant_parameters, parameter);
    }
  }
  return constant_parameters;
}

// Equal bytes are not enough, or a role could test guesses at a column that it may not read. A
// TOAST pointer cannot be forged, and survives the copy that a trigger gets.
bool originates_from(Datum image, Datum column) {
  return image == column || (VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(image)) &&
                             get_stored_bytes(image) == get_stored_bytes(column));
}

AttrNumber find_image_column(TupleTableSlot* row, Datum image) {
  if (TupIsNull(row)) return InvalidAttrNumber;
  slot_getallattrs(row);
  for (AttrNumber i = 0; i < row->tts_nvalid; ++i) {
    if (TupleDescAttr(row->tts_tupleDescriptor, i)->attlen == -1 && !row->tts_isnull[i] &&
        originates_from(image, row->tts_values[i])) {
      return static_cast<AttrNumber>(i + 1);
    }
  }
  return InvalidAttrNumber;
}

struct SourceSearch {
  Datum image;
  ImageSource found;
  Bitmapset* constant_parameters = nullptr;
};

bool search_plan_tree(PlanState* node, SourceSearch* search) {
  Plan* const plan = node->plan;
  search->constant_parameters = add_constant_parameters(search->constant_parameters, node);
  if (IsA(plan, Sort) || is_table_scan(plan)) {
    search->found.node = node;
    search->found.column =
        find_image_column(IsA(plan, Sort) ? node->ps_ResultTupleSlot
                                          : reinterpret_cast<ScanState*>(node)->ss_ScanTupleSlot,
                          search->image);
    if (search->found.column != InvalidAttrNumber &&
        is_reexecutable(plan, search->constant_parameters)) {
      return true;
    }
  }
  // PostgreSQL 15 declares the callback without its parameters.
  const auto untyped = reinterpret_cast<void (*)()>(search_plan_tree);
#if PG_VERSION_NUM < 160000
  return planstate_tree_walker(node, reinterpret_cast<bool (*)()>(untyped), search);
#else
  return planstate_tree_walker(node, untyped, search);
#endif
}

}  // namespace

std::optional<ImageSource> find_image_source(Datum image) {
  // The rows that a parallel scan assigns to this process are unpredictable.
  if (IsInParallelMode()) return std::nullopt;
  // A predicate lock on a row that the query never reaches could cause a serialization failure.
  if (IsolationIsSerializable()) return std::nullopt;
  Oid user = InvalidOid;
  int security_context = 0;
  GetUserIdAndSecContext(&user, &security_context);
  for (const RunningQuery* running = get_innermost_query(); running != nullptr;
       running = running->outer) {
    // Inside a SECURITY DEFINER function, the caller's conditions would run with its owner's
    // rights.
    if (running->user != user || running->security_context != security_context) break;
    SourceSearch search{image, {running}};
    if (ScanDirectionIsForward(running->query->estate->es_direction) &&
        call([&] { return search_plan_tree(running->query->planstate, &search); })) {
      return search.found;
    }
  }
  return std::nullopt;
}

}  // namespace pga::pg
