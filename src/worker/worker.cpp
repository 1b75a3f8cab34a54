#include "worker/worker.h"

#include <algorithm>

#include "spec/image_limits.h"

namespace pga::worker {
namespace {

using namespace std::chrono_literals;

// Long enough to amortize the SQL between batches, and short enough that a new row does not wait.
constexpr auto kTargetBatchTime = 400ms;
constexpr auto kLongBatchTime = 2s;
constexpr int kMaxBatchSize = 1000;
constexpr size_t kMinSharedBatchSize = 16;
constexpr auto kMaxBackOff = 5s;

// The columns of annotate.next_work().
enum PlanColumn { kPosition, kHasRows, kIsScanning, kModel, kHash, kTopK, kStoresFeatures };

}  // namespace

Worker::Worker(Database& database, ipc::EngineClient::Connect connect_to_engine, Log log)
    : database_(database), connect_to_engine_(std::move(connect_to_engine)), log_(std::move(log)) {}

State Worker::run_round() {
  std::map<std::string, WatchState> watches;
  database_.run_transaction([&] {
    for (const auto& row : database_.execute_query("SELECT * FROM annotate.active_watches()", {})) {
      watches[row[0]] = watches_[row[0]];
    }
  });
  watches_ = std::move(watches);

  is_limited_by_sql_ = false;
  State round_state = State::kIdle;
  for (auto& [watch_id, watch] : watches_) {
    State watch_state = State::kWaiting;
    try {
      if (Clock::now() >= watch.not_before) {
        watch_state = poll_watch(watch_id, watch);
        watch.fault_count = 0;
      }
    } catch (const Error& fault) {
      labeler_.reset();
      back_off(watch_id, watch, fault);
    }
    round_state = std::max(round_state, watch_state);
  }
  if (round_state == State::kIdle) labeler_.reset();
  return round_state;
}

State Worker::poll_watch(const std::string& watch_id, WatchState& watch) {
  Rows plans;
  database_.run_transaction([&] {
    plans = database_.execute_query("SELECT * FROM annotate.next_work($1, $2)",
                                    {watch_id, watch.position});
  });
  if (plans.empty()) return State::kIdle;
  const auto& plan = plans.front();
  watch.position = plan[kPosition];
  if (plan[kHasRows] != "t") return plan[kIsScanning] == "t" ? State::kBusy : State::kIdle;
  return run_batch(watch_id, watch, plan);
}

// Claim and finish share a transaction: if this process dies, the rows stay queued.
State Worker::run_batch(const std::string& watch_id, WatchState& watch,
                        const std::vector<std::string>& plan) {
  const ipc::LabelImage operation{.model_hash = plan[kHash],
                                  .top_k = std::stoi(plan[kTopK]),
                                  .feature_output = plan[kStoresFeatures] == "t"
                                                        ? ipc::FeatureOutput::kAlways
                                                        : ipc::FeatureOutput::kNever};
  const auto export_model = [this, model = plan[kModel]] {
    const std::string cell =
        database_.execute_query("SELECT annotate.export_model($1)", {model})[0][0];
    std::string bytes(database_.get_bytea_size(cell), '\0');
    database_.copy_bytea(cell, bytes);
    return bytes;
  };
  size_t row_count = 0;
  Clock::time_point start;
  database_.run_transaction([&] {
    if (!labeler_ || labeler_->get_operation() != operation) {
      labeler_.emplace(ipc::EngineClient(connect_to_engine_, export_model), operation);
    }
    start = Clock::now();
    const Rows claimed = database_.execute_query(
        "SELECT * FROM annotate.claim_work($1, $2, $3, $4::integer, $5::bigint)",
        {watch_id, watch.position, labeler_->get_feature_key(), std::to_string(watch.batch_size),
         std::to_string(kMaxImageBytes)});
    if (claimed.empty()) return;
    const auto result =
        labeler_->label_rows(database_, claimed, Clock::now() + 2 * kTargetBatchTime);
    database_.execute_query(
        "SELECT annotate.finish_work($1, $2, $3::integer, $4, $5)",
        {watch_id, plan[kModel], plan[kTopK], labeler_->get_feature_key(), result.tickets});
    row_count = result.row_count;
    is_limited_by_sql_ |=
        row_count >= kMinSharedBatchSize && 5 * result.wait_time < 4 * (Clock::now() - start);
  });

  adjust_batch_size(watch, row_count, Clock::now() - start);
  return row_count == 0 ? State::kWaiting : State::kBusy;
}

void Worker::adjust_batch_size(WatchState& watch, size_t row_count, Clock::duration elapsed) const {
  if (elapsed > 2 * kTargetBatchTime) {
    watch.batch_size =
        std::max(1, static_cast<int>(static_cast<int>(row_count) * kTargetBatchTime / elapsed));
    // A watch whose batches stay slow pauses for as long, to leave time for the others.
    if (elapsed > kLongBatchTime && watches_.size() > 1) watch.not_before = Clock::now() + elapsed;
  } else if (elapsed < kTargetBatchTime && std::cmp_equal(row_count, watch.batch_size)) {
    watch.batch_size = std::min(2 * watch.batch_size, kMaxBatchSize);
  }
}

// A system fault does not count against any row's attempts.
void Worker::back_off(const std::string& watch_id, WatchState& watch, const Error& fault) try {
  const auto delay =
      std::chrono::milliseconds(kPollMilliseconds << std::min(watch.fault_count++, 8));
  watch.not_before = Clock::now() + std::min<Clock::duration>(delay, kMaxBackOff);
  database_.run_transaction([&] {
    if (watch.fault_count == 1) {
      log_(std::string("pg_annotate could not label rows, and will try again: ") + fault.what());
    }
    database_.execute_query("SELECT annotate.report_fault($1, $2)", {watch_id, fault.what()});
  });
} catch (const Error&) {
  // The table's owner may hold a lock that report_fault() needs. That must not stop other watches.
  return;
}

}  // namespace pga::worker
