#include "train/parallel_tasks.h"

#include <tbb/parallel_for.h>

#include <atomic>
#include <numeric>
#include <thread>
#include <vector>

namespace pga::train {
namespace {

struct TaskAborted {};

}  // namespace

void run_tasks(size_t task_count,
               const std::function<void(size_t task, const TrainContext&)>& run_task,
               const TrainContext& context) {
  const std::thread::id calling_thread = std::this_thread::get_id();
  std::vector<std::atomic<double>> fractions(task_count);
  std::atomic<bool> has_failed = false;
  const auto report_progress = [&](size_t task, double fraction) {
    if (has_failed) throw TaskAborted();
    fractions[task] = fraction;
    if (std::this_thread::get_id() != calling_thread) return;
    context.report_progress(std::accumulate(fractions.begin(), fractions.end(), 0.0) /
                            static_cast<double>(task_count));
  };
  const auto run_guarded_task = [&](size_t task) {
    try {
      run_task(task, context.with_progress_callback(std::bind_front(report_progress, task)));
    } catch (const TaskAborted&) {
      return;  // Only the original exception propagates to the caller.
    } catch (...) {
      has_failed = true;
      throw;
    }
  };
  tbb::parallel_for(size_t{0}, task_count, run_guarded_task, tbb::simple_partitioner());
}

}  // namespace pga::train
