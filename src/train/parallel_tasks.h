#pragma once

#include <cstddef>
#include <functional>

#include "train/train_context.h"

namespace pga::train {

// Runs tasks 0 to task_count - 1 in parallel on TBB's threads. Once no task is left to start, idle
// threads help with the blocks of running tasks. Only the calling thread reports to `context`. If a
// task or the progress callback throws, the other tasks stop at their next progress report.
void run_tasks(size_t task_count,
               const std::function<void(size_t task, const TrainContext&)>& run_task,
               const TrainContext& context);

}  // namespace pga::train
