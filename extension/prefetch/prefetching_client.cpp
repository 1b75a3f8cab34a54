#include "extension/prefetch/prefetching_client.h"

#include <algorithm>
#include <list>

#include "extension/pg/guard.h"
#include "extension/pg/image_datum.h"
#include "extension/prefetch/prefetch_window.h"
#include "extension/prefetch/shadow_scan.h"
#include "spec/image_limits.h"

namespace pga::pg {
namespace {

// Each holds a stream. The least recently used one, such as a finished partition's, is evicted.
constexpr size_t kMaxPrefetchers = 4;
// In the planner's cost units. A sort or a bitmap is computed a second time only once its startup
// cost is small relative to the images processed so far.
constexpr double kMaxStartupCostPerImage = 250;

// Prefetches the images of one source for one operation.
class Prefetcher {
 public:
  Prefetcher(const ImageSource& source, const ipc::Operation& operation)
      : query_(source.running->query),
        node_(source.node),
        column_(source.column),
        operation_(operation),
        scan_(source),
        window_(operation) {}

  bool belongs_to(const void* query) const { return query_ == query; }
  bool matches(const ImageSource& source, const ipc::Operation& operation) const {
    return node_ == source.node && column_ == source.column && operation_ == operation;
  }

  // Advances the window to `image`, and refills it. Returns nullopt on a miss.
  std::optional<ipc::Outcome> find_outcome(const ipc::EngineClient& engine,
                                           const RunningQuery& running, Datum image) {
    ++call_count_;
    // The first image is often the only one, and its request loads the model.
    if (call_count_ == 1 ||
        node_->plan->startup_cost > static_cast<double>(call_count_) * kMaxStartupCostPerImage) {
      return std::nullopt;
    }
    wasted_count_ += window_.skip_to(image);
    // Otherwise another plan node, such as a join, is filtering the rows.
    const bool is_accurate = wasted_count_ <= 2 + call_count_ / 16;
    if (is_accurate) refill_window(running, image);
    window_.send(engine);
    return window_.get_first_outcome();
  }

  ShadowScan& get_scan() { return scan_; }

 private:
  void refill_window(const RunningQuery& running, Datum image) {
    // The window grows with the rows consumed, so that a LIMIT wastes fewer images than it uses.
    const size_t target_size = std::min(window_.get_max_size(), call_count_ + 1);
    if (!window_.needs_refill(target_size)) return;
    scan_.read_images(running, [&](Datum next) {
      // While the window is empty, the scan is still behind the query.
      if (window_.size() > 0 || get_stored_bytes(next) == get_stored_bytes(image)) {
        window_.append(next);
      }
      return window_.size() < target_size && window_.has_capacity();
    });
  }

  QueryDesc* query_;
  PlanState* node_;
  AttrNumber column_;
  ipc::Operation operation_;
  ShadowScan scan_;
  PrefetchWindow window_;
  size_t call_count_ = 0;
  size_t wasted_count_ = 0;
};

std::list<Prefetcher> prefetchers;  // Most recently used first.

void remove_prefetchers(void* query) {
  prefetchers.remove_if([&](const Prefetcher& prefetcher) { return prefetcher.belongs_to(query); });
}

void close_scans(QueryDesc* query) {
  for (Prefetcher& prefetcher : prefetchers) {
    if (prefetcher.belongs_to(query)) prefetcher.get_scan().close();
  }
}

// CurrentResourceOwner is the one that is being released.
void notify_scans_of_release(ResourceReleasePhase, bool, bool, void*) {
  for (Prefetcher& prefetcher : prefetchers) prefetcher.get_scan().on_release(CurrentResourceOwner);
}

Prefetcher& find_or_create_prefetcher(const ImageSource& source, const ipc::Operation& operation) {
  const auto found = std::ranges::find_if(prefetchers, [&](const Prefetcher& prefetcher) {
    return prefetcher.matches(source, operation);
  });
  if (found != prefetchers.end()) {
    prefetchers.splice(prefetchers.begin(), prefetchers, found);
    return prefetchers.front();
  }
  if (prefetchers.size() == kMaxPrefetchers) {
    prefetchers.back().get_scan().close();
    prefetchers.pop_back();
  }
  call([&] {
    MemoryContext memory = source.running->query->estate->es_query_cxt;
    auto* callback = static_cast<MemoryContextCallback*>(
        MemoryContextAlloc(memory, sizeof(MemoryContextCallback)));
    *callback = {remove_prefetchers, source.running->query};
    MemoryContextRegisterResetCallback(memory, callback);
  });
  return prefetchers.emplace_front(source, operation);
}

}  // namespace

void install_prefetch_hooks() {
  track_queries(close_scans);
  RegisterResourceReleaseCallback(notify_scans_of_release, nullptr);
}

ipc::Outcome PrefetchingClient::process_image(const ipc::Operation& operation, Datum image) const {
  ShadowScan::throw_if_reentered();
  try {
    check_image_size(get_image_size(image));
  } catch (const Error& error) {
    return ipc::make_failed_outcome(error);
  }
  if (const std::optional<ImageSource> source = find_image_source(image)) {
    Prefetcher& prefetcher = find_or_create_prefetcher(*source, operation);
    if (auto outcome = prefetcher.find_outcome(engine_, *source->running, image)) {
      return std::move(*outcome);
    }
  }
  return engine_.process_input(operation, DetoastedImage(image).get_bytes());
}

}  // namespace pga::pg
