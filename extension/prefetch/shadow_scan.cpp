#include "extension/prefetch/shadow_scan.h"

#include <algorithm>

#include "extension/pg/guard.h"
#include "extension/pg/session_state.h"
#include "extension/prefetch/subtransaction.h"

extern "C" {
#include <access/xact.h>
#include <executor/executor.h>
#include <nodes/makefuncs.h>
#include <tcop/dest.h>
#include <utils/memutils.h>
#include <utils/snapmgr.h>
}

namespace pga::pg {
namespace {

// Takes a few milliseconds.
constexpr int kMaxRowsPerRead = 20'000;
// The read time that is allowed however briefly the query has run.
constexpr auto kBaseReadTime = std::chrono::milliseconds(2);

ShadowScan* active_scan = nullptr;

PlannedStmt* make_select_statement(Plan* plan, const PlannedStmt* original) {
  auto* select = static_cast<PlannedStmt*>(palloc(sizeof(PlannedStmt)));
  *select = *original;
  select->commandType = CMD_SELECT;
  select->planTree = plan;
  select->resultRelations = select->subplans = select->rowMarks = NIL;
  select->hasReturning = select->hasModifyingCTE = select->parallelModeNeeded = false;
  select->jitFlags = 0;
  return select;
}

}  // namespace

void ShadowScan::throw_if_reentered() {
  if (active_scan == nullptr) return;
  active_scan->was_reentered_ = true;
  throw Error(sqlstate::kFeatureNotSupported, "images are not processed inside a prefetch scan");
}

void ShadowScan::start(QueryDesc* original) {
  auto* plan = static_cast<Plan*>(copyObjectImpl(node_->plan));
  plan->initPlan = NIL;
  List* conditions = NIL;
  if (!IsA(plan, Sort)) {
    // The conditions are evaluated outside the node, so that it returns after every row.
    const TupleDesc columns =
        reinterpret_cast<ScanState*>(node_)->ss_ScanTupleSlot->tts_tupleDescriptor;
    Var* image = makeVar(static_cast<int>(reinterpret_cast<Scan*>(plan)->scanrelid), column_,
                         TupleDescAttr(columns, column_ - 1)->atttypid, -1, InvalidOid, 0);
    plan->targetlist = lappend(NIL, makeTargetEntry(&image->xpr, 1, nullptr, false));
    conditions = std::exchange(plan->qual, NIL);
  }
  query_ = CreateQueryDesc(make_select_statement(plan, original->plannedstmt), original->sourceText,
                           original->estate->es_snapshot, InvalidSnapshot, None_Receiver,
                           original->params, original->queryEnv, 0);
  standard_ExecutorStart(query_, 0);
  // The plan reads only the constant parameters: see find_image_source().
  std::copy_n(original->estate->es_param_exec_vals,
              list_length(original->plannedstmt->paramExecTypes),
              query_->estate->es_param_exec_vals);
  if (IsA(plan, Sort) && castNode(SortState, node_)->bounded) {
    ExecSetTupleBound(castNode(SortState, node_)->bound, query_->planstate);
  }
  conditions_ = NIL;
  for (int i = 0; i < std::min(list_length(conditions), condition_limit_); ++i) {
    conditions_ = lappend(conditions_,
                          ExecInitQual(lappend(NIL, list_nth(conditions, i)), query_->planstate));
  }
}

bool ShadowScan::meets_conditions() {
  auto* scan = reinterpret_cast<ScanState*>(query_->planstate);
  bool is_met = true;
  for (int i = 0; is_met && i < list_length(conditions_); ++i) {
    current_condition_ = i;
    scan->ps.ps_ExprContext->ecxt_scantuple = scan->ss_ScanTupleSlot;
    is_met = ExecQual(static_cast<ExprState*>(list_nth(conditions_, i)), scan->ps.ps_ExprContext);
    // A function caught the reentry error. If a policy called it, its result could expose a hidden
    // row.
    if (was_reentered_) throw_if_reentered();
  }
  current_condition_ = -1;
  return is_met;
}

void ShadowScan::read_rows(const std::function<bool(Datum)>& visit) {
  const int column = IsA(node_, SortState) ? column_ : 1;
  for (int row_count = 0; row_count < kMaxRowsPerRead && Clock::now() < deadline_; ++row_count) {
    TupleTableSlot* row = ExecProcNode(query_->planstate);
    if (was_reentered_) throw_if_reentered();
    if (TupIsNull(row)) {
      has_ended_ = true;
      return;
    }
    bool is_null = false;
    const Datum image = slot_getattr(row, column, &is_null);
    if (!is_null && meets_conditions() && !visit(image)) return;
  }
}

// A STABLE function may still send notices, or call one that writes. The end of the subtransaction
// makes the transaction writable again.
void ShadowScan::read_without_side_effects(QueryDesc* original,
                                           const std::function<bool(Datum)>& visit) {
  MemoryContextSwitchTo(memory_);
  const int level = NewGUCNestLevel();
  set_scoped_config("client_min_messages", "error");
  PushActiveSnapshot(original->estate->es_snapshot);
  if (query_ == nullptr) start(original);
  XactReadOnly = true;
  read_rows(visit);
  PopActiveSnapshot();
  AtEOXact_GUC(false, level);
}

void ShadowScan::recover_from_error() {
  MemoryContextDelete(std::exchange(memory_, nullptr));
  // If a condition processes the image, it is the consumer of the prefetched outcomes. The scan
  // then restarts with only the conditions before that one.
  has_ended_ = !was_reentered_ || current_condition_ < 0;
  condition_limit_ = std::exchange(current_condition_, -1);
  was_reentered_ = false;
}

void ShadowScan::read_images(const RunningQuery& running, const std::function<bool(Datum)>& visit) {
  if (has_ended_) return;
  // However costly the conditions are, this adds at most half to the query's own time.
  const Clock::time_point start_time = Clock::now();
  if (std::exchange(run_id_, running.run_id) != running.run_id) read_time_ = {};
  deadline_ =
      start_time + kBaseReadTime + (start_time - running.start_time - read_time_) / 2 - read_time_;
  if (deadline_ <= start_time) return;
  if (memory_ == nullptr) {
    call([&] {
      owner_ = ResourceOwnerCreate(running.owner, "pg_annotate prefetch");
      memory_ = AllocSetContextCreateInternal(running.query->estate->es_query_cxt,
                                              "pg_annotate prefetch", ALLOCSET_DEFAULT_SIZES);
    });
  }
  const bool succeeded = try_in_subtransaction([&] {
    // The scan's resources are released if the subtransaction aborts, and otherwise outlive it.
    ResourceOwner subtransaction = std::exchange(CurrentResourceOwner, owner_);
    ResourceOwnerNewParent(owner_, subtransaction);
    active_scan = this;
    call([&] { read_without_side_effects(running.query, visit); });
    active_scan = nullptr;
    ResourceOwnerNewParent(owner_, running.owner);
    CurrentResourceOwner = subtransaction;
  });
  read_time_ += Clock::now() - start_time;
  if (!succeeded) recover_from_error();
}

void ShadowScan::on_release(ResourceOwner owner) {
  if (owner != owner_) return;
  if (active_scan == this) active_scan = nullptr;
  owner_ = nullptr;
  query_ = nullptr;
  has_ended_ = true;
}

void ShadowScan::close() {
  has_ended_ = true;
  if (query_ == nullptr) return;
  ResourceOwner owner = owner_;
  ResourceOwner caller_owner = std::exchange(CurrentResourceOwner, owner);
  call([&] {
    QueryDesc* query = std::exchange(query_, nullptr);
    standard_ExecutorFinish(query);
    standard_ExecutorEnd(query);
    FreeQueryDesc(query);
  });
  CurrentResourceOwner = caller_owner;
  // Its locks are transferred to the query's resource owner.
  for (const auto phase :
       {RESOURCE_RELEASE_BEFORE_LOCKS, RESOURCE_RELEASE_LOCKS, RESOURCE_RELEASE_AFTER_LOCKS}) {
    call([&] { ResourceOwnerRelease(owner, phase, true, false); });
  }
  ResourceOwnerDelete(owner);
}

}  // namespace pga::pg
