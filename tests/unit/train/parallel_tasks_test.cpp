#include "train/parallel_tasks.h"

#include <gtest/gtest.h>
#include <tbb/global_control.h>
#include <tbb/task_arena.h>

#include <thread>

#include "support/expect_error.h"
#include "support/synthetic_tables.h"

namespace pga::train {
namespace {

void run_with_threads(int thread_count, const std::function<void()>& body) {
  const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, thread_count);
  tbb::task_arena(thread_count).execute(body);
}

TEST(ParallelTasks, EachRunsOnceAndOnlyTheCallingThreadReports) {
  std::vector<int> run_counts(7);
  std::vector<std::thread::id> reporting_threads;
  const auto run_task = [&](size_t task, const TrainContext& task_context) {
    ++run_counts[task];
    task_context.report_progress(1);
  };
  const TrainContext context(
      [&](double) { reporting_threads.push_back(std::this_thread::get_id()); });
  run_with_threads(3, [&] { run_tasks(run_counts.size(), run_task, context); });
  EXPECT_EQ(run_counts, std::vector(7, 1));
  ASSERT_FALSE(reporting_threads.empty());
  EXPECT_EQ(reporting_threads, std::vector(reporting_threads.size(), std::this_thread::get_id()));
}

TEST(ParallelTasks, CancellationStopsAllTasks) {
  const auto run_forever = [](size_t, const TrainContext& task_context) {
    for (;;) task_context.check_cancelled();
  };
  const TrainContext cancelled([](double) { throw Error(sqlstate::kQueryCanceled, "stop"); });
  EXPECT_TRUE(fails_with(
      [&] { run_with_threads(3, [&] { run_tasks(3, run_forever, cancelled); }); }, "57014"));
}

TEST(ParallelTasks, TheModelDoesNotDependOnTheThreadCount) {
  const auto train_with_threads = [](int thread_count) {
    std::string bytes;
    run_with_threads(thread_count, [&] {
      bytes = train(make_many_label_table(1), {.regularization = 2}).serialize();
    });
    return bytes;
  };
  EXPECT_EQ(train_with_threads(1), train_with_threads(3));
}

}  // namespace
}  // namespace pga::train
