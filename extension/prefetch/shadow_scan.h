#pragma once

#include <functional>

#include "extension/prefetch/image_source.h"

namespace pga::pg {

// Predicts a source's next images by executing its plan node a second time, under the same snapshot
// and conditions, including row-level security. The query itself is unaffected. An error, which may
// belong to a row that the query never reaches, only ends this scan.
//
// Its memory context and resource owner are children of the query's, so an abort releases them.
class ShadowScan {
 public:
  explicit ShadowScan(const ImageSource& source) : node_(source.node), column_(source.column) {}

  // Calls `visit` for the next non-NULL images, until it returns false. It stops earlier at a time
  // or
  // row limit, so that rows which fail the conditions cost little.
  void read_images(const RunningQuery& running, const std::function<bool(Datum)>& visit);

  void close();

  // Must be called for every released resource owner: a failed cursor loses its resources long
  // before its memory.
  void on_release(ResourceOwner owner);

  // Must be called before an image is processed. Throws if the caller is a shadow scan's condition.
  static void throw_if_reentered();

 private:
  using Clock = std::chrono::steady_clock;

  void start(QueryDesc* original);
  void read_without_side_effects(QueryDesc* original, const std::function<bool(Datum)>& visit);
  void read_rows(const std::function<bool(Datum)>& visit);
  bool meets_conditions();
  void recover_from_error();

  PlanState* node_;
  AttrNumber column_;
  MemoryContext memory_ = nullptr;
  ResourceOwner owner_ = nullptr;
  QueryDesc* query_ = nullptr;
  List* conditions_ = NIL;
  int condition_limit_ = INT_MAX;
  int current_condition_ = -1;
  uint64 run_id_ = 0;
  Clock::duration read_time_{};  // Total for the run `run_id_`.
  Clock::time_point deadline_;
  bool was_reentered_ = false;
  bool has_ended_ = false;
};

}  // namespace pga::pg
