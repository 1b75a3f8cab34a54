#include "train/train_context.h"

#include <gtest/gtest.h>

namespace pga::train {
namespace {

TEST(TrainContext, SubrangesNest) {
  std::vector<double> reports;
  const TrainContext context([&](double fraction) { reports.push_back(fraction); });
  const TrainContext step = context.subrange(0.5, 1).subrange(0.5, 0.75);
  step.check_cancelled();
  step.report_progress(1);
  EXPECT_EQ(reports, (std::vector{0.75, 0.875}));
}

TEST(TrainContext, AnotherCallbackKeepsTheEnvironmentAndResetsTheRange) {
  const TrainContext context(nullptr, {}, [](const auto&) { return std::vector<TextEmbedding>(); });
  double reported = -1;
  const TrainContext task =
      context.subrange(0.5, 1).with_progress_callback([&](double value) { reported = value; });
  task.report_progress(0.25);
  EXPECT_EQ(reported, 0.25);
  EXPECT_TRUE(task.get_text_embedder());
}

TEST(ThrottleProgress, ForwardsTheFirstAndFinalReportsButFewOthers) {
  constexpr int kStepCount = 1024;
  std::vector<double> reports;
  const ProgressCallback throttled =
      throttle_progress([&](double fraction) { reports.push_back(fraction); });
  for (int step = 0; step <= kStepCount; ++step) throttled(static_cast<double>(step) / kStepCount);
  EXPECT_EQ(reports.front(), 0);
  EXPECT_EQ(reports.back(), 1);
  EXPECT_LT(reports.size(), kStepCount / 2);
}

}  // namespace
}  // namespace pga::train
