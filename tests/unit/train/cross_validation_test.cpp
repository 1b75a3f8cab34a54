#include "train/validation/cross_validation.h"

#include <gtest/gtest.h>

#include <cmath>
#include <map>
#include <mutex>

#include "model/heads/dense_network.h"
#include "support/synthetic_tables.h"

namespace pga::train {
namespace {

struct SearchResult {
  double selected = 0;
  size_t held_out_count = 0;
  std::map<double, int> fit_counts;  // For each regularization that was tried.
};

// Each fit reads the label's feature, plus a noise feature whose weight grows with the distance of
// the regularization from `best`.
SearchResult run_search(double best, int row_count) {
  const TrainingSet set = make_builder(make_noisy_table(row_count, {0.5}, 0.3F, 1)).build(1);
  SearchResult search;
  std::mutex mutex;
  const MarginFitter fit = [&](const ExampleRefs&, double regularization, const TrainContext&) {
    model::LinearLayer layer{Matrix(1, kFeatureCount), {-0.5F}};
    layer.weights[0][0] = 3;
    layer.weights[0][1] = static_cast<float>(3 * std::abs(std::log(regularization / best)));
    const std::scoped_lock lock(mutex);
    ++search.fit_counts[regularization];
    std::vector<float> center(kFeatureCount);
    center[0] = 0.5F;
    return std::bind_front(&model::DenseNetwork::compute_margins,
                           model::DenseNetwork{center, {layer}});
  };
  const ValidationResult validation = cross_validate(set, fit, {.initial = 5}, 0, {});
  search.selected = validation.regularization;
  search.held_out_count = validation.rows.size();
  return search;
}

TEST(CrossValidation, FindsTheBestRegularizationInEitherDirection) {
  for (const int row_count : {1000, 3000}) {
    for (const double best : {5.0 / 9, 5.0, 45.0}) {
      const SearchResult search = run_search(best, row_count);
      EXPECT_NEAR(search.selected, best, 1e-9);
      EXPECT_EQ(search.held_out_count, row_count);
    }
  }
}

TEST(CrossValidation, StopsATrialEarlyAfterOneLargeFold) {
  EXPECT_EQ(run_search(5, 1000).fit_counts.at(15), 5);
  const SearchResult search = run_search(5, 3000);
  EXPECT_EQ(search.fit_counts.at(15), 1);
  EXPECT_EQ(search.fit_counts.at(5), 5);
}

TEST(TrialRunner, KeepsTheFirstResultUntilOneIsSignificantlyBetter) {
  std::vector<double> reports;
  TrialRunner trials(TrainContext([&](double fraction) { reports.push_back(fraction); }), 0.5);
  const auto run_trial = [&](double log_loss, double map) {
    return trials.run_trial([&](const TrainContext& context) {
      context.report_progress(1);
      return ValidationResult{.score = {log_loss, map}};
    });
  };
  EXPECT_TRUE(run_trial(100, 0.5));
  EXPECT_FALSE(run_trial(99, 0.9));
  EXPECT_FALSE(run_trial(50, 0.4));
  EXPECT_TRUE(run_trial(90, 0.5));
  EXPECT_EQ(std::move(trials).take_best().score.log_loss, 90);
  EXPECT_EQ(reports, (std::vector{0.5, 0.75, 0.875, 0.9375}));
}

}  // namespace
}  // namespace pga::train
