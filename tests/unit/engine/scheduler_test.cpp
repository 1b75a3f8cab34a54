#include "engine/scheduler.h"

#include <gtest/gtest.h>

#include <semaphore>
#include <thread>

#include "support/stub_backbone.h"

namespace pga::engine {
namespace {

using namespace std::chrono_literals;
using enum ipc::Priority;

// Each input is one letter. A batch that starts with '.' blocks its thread until drain_batches().
class SchedulerTest : public testing::Test {
 protected:
  std::shared_ptr<Request> submit(std::string_view letters, Request prototype = {},
                                  image::DecodingCost cost = {}) {
    auto request = std::make_shared<Request>(std::move(prototype));
    for (size_t i = 0; i < letters.size(); ++i)
      request->inputs.push_back({letters.substr(i, 1), cost});
    request->on_finished = [this] { ++finished_count_; };
    scheduler_->submit(request);
    return request;
  }

  void create_scheduler(Scheduler::Limits limits) {
    scheduler_ = std::make_unique<Scheduler>(
        limits, [this](std::span<const Item> batch, const nn::YieldCallback& yield) {
          std::string letters;
          for (const Item& item : batch) letters += item.get_input().bytes;
          if (letters == ".") return gate_.acquire();
          yield();
          const std::lock_guard lock(mutex_);
          batches_ += letters + " ";
        });
  }

  void start_blocked_scheduler(Scheduler::Limits limits, Request prototype = {},
                               image::DecodingCost cost = {}) {
    create_scheduler(limits);
    submit(".", std::move(prototype), cost);
  }

  bool wait_until_finished(int request_count, std::chrono::milliseconds timeout = 10s) const {
    for (; finished_count_ < request_count && timeout > 0ms; --timeout)
      std::this_thread::sleep_for(1ms);
    return finished_count_ >= request_count;
  }

  std::string drain_batches() {
    gate_.release();
    scheduler_.reset();
    return batches_;
  }

  std::binary_semaphore gate_{0};
  std::mutex mutex_;
  std::string batches_;
  std::atomic<int> finished_count_ = 0;
  std::unique_ptr<Scheduler> scheduler_;
};

TEST_F(SchedulerTest, FillsBatchesRoundRobin) {
  start_blocked_scheduler({1, 1, 3});
  submit("aaaa");
  submit("b");
  submit("cc");
  EXPECT_EQ(drain_batches(), "abc aca a ");
  EXPECT_EQ(finished_count_, 4);
}

TEST_F(SchedulerTest, InteractiveRequestDoesNotWaitForRunningBulkWork) {
  start_blocked_scheduler({1, 1, 2}, {.priority = kBulk});
  submit("bbb", {.priority = kBulk});
  submit("i");
  EXPECT_TRUE(wait_until_finished(1));
  EXPECT_EQ(drain_batches(), "i bb b ");
}

TEST_F(SchedulerTest, BulkWorkPausesDuringAnInteractiveRequest) {
  start_blocked_scheduler(
      {.thread_count = 1, .max_concurrent_batches = 1, .max_batch_size = 1, .max_pause = 1h});
  submit("b", {.priority = kBulk});
  EXPECT_FALSE(wait_until_finished(1, 50ms));
  EXPECT_EQ(drain_batches(), "b ");
}

TEST_F(SchedulerTest, InteractiveRequestsCannotStarveBulkWork) {
  start_blocked_scheduler(
      {.thread_count = 1, .max_concurrent_batches = 1, .max_batch_size = 1, .max_pause = 1ms});
  submit("bb", {.priority = kBulk});
  EXPECT_TRUE(wait_until_finished(1));
  EXPECT_EQ(drain_batches(), "b b ");
}

TEST_F(SchedulerTest, LargeImagesWaitForMemoryWithoutBlockingInteractiveRequests) {
  constexpr size_t kGigabyte = 1 << 30;
  start_blocked_scheduler({2, 2, 1, kGigabyte}, {}, {kGigabyte});
  submit("h", {}, {2 * kGigabyte});
  submit("i");
  EXPECT_TRUE(wait_until_finished(1));
  EXPECT_EQ(scheduler_->get_counters().queued_count, 1);
  EXPECT_EQ(drain_batches(), "i h ");
}

TEST_F(SchedulerTest, SmallFileWithManyPixelsDoesNotBlockInteractiveRequests) {
  start_blocked_scheduler({1, 1, 1}, {}, {.pixels = 200'000'000});
  submit("i");
  EXPECT_TRUE(wait_until_finished(1));
  EXPECT_EQ(drain_batches(), "i ");
}

TEST_F(SchedulerTest, StreamedBatchesKeepTheirOrder) {
  start_blocked_scheduler({1, 1, 2}, {.priority = kBulk});
  submit("aa", {.priority = kBulk, .is_replying = std::make_shared<std::atomic_flag>()});
  submit("bb", {.priority = kBulk, .is_replying = std::make_shared<std::atomic_flag>()});
  EXPECT_EQ(drain_batches(), "aa bb ");
}

TEST_F(SchedulerTest, FillsOneBatchAtATimeWithoutBalancing) {
  create_scheduler({.thread_count = 2,
                    .max_concurrent_batches = 2,
                    .max_batch_size = 4,
                    .balances_batches = false});
  submit("aaaa");
  EXPECT_EQ(drain_batches(), "aaaa ");
}

TEST_F(SchedulerTest, BatchHasOneBackbone) {
  start_blocked_scheduler({1, 1, 4});
  submit("a");
  submit("x", {.backbone = std::make_shared<StubBackbone>()});
  submit("b");
  EXPECT_EQ(drain_batches(), "ab x ");
}

TEST_F(SchedulerTest, CancelDropsUnstartedInputs) {
  start_blocked_scheduler({1, 1, 4});
  scheduler_->cancel(submit("aaa"));
  submit("b");
  EXPECT_EQ(scheduler_->get_counters().queued_count, 1);
  EXPECT_EQ(drain_batches(), "b ");
}

TEST_F(SchedulerTest, ExclusiveRequestWaitsUntilNothingElseRuns) {
  start_blocked_scheduler({2, 2, 4});
  submit("s", {.priority = kExclusive});
  submit("a");
  EXPECT_EQ(scheduler_->get_counters().queued_count, 2);
  EXPECT_EQ(drain_batches(), "s a ");
}

}  // namespace
}  // namespace pga::engine
