#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "support/synthetic_tables.h"
#include "train/solvers/wrsvm_solver.h"
#include "train/validation/calibration_fit.h"
#include "train/validation/decision_rule_fit.h"

namespace pga::train {
namespace {

TEST(WrsvmSolver, ReachesTheSameMinimumAsScipy) {
  const std::vector<Strings> labels{{"a", "c"}, {"b"},           {},    {"a", "b", "c", "d", "e"},
                                    {"e"},      {"c", "d"},      {"a"}, {"b", "e"},
                                    {"d"},      {"a", "d", "e"}, {"c"}, {"b", "c"}};
  Table table;
  for (int r = 0; r < std::ssize(labels); ++r) {
    table.push_back({.labels = labels[r]});
    for (int i = 0; i < 4; ++i) {
      table.back().features.push_back(static_cast<float>((3 * r * r + 5 * i * i + r * i + r) % 7));
    }
  }
  // The weights, then the bias, from scipy.optimize.minimize with lambda = 2 and rho = 0.
  const std::vector<std::array<double, 5>> expected{{-0.9533, 0.1117, 0.1065, -0.5678, -0.0471},
                                                    {0.2128, 0.2146, -0.2351, 0.4612, -0.0588},
                                                    {-0.3049, 1.1308, -0.7776, -0.4784, -0.0509},
                                                    {0.6719, -0.6604, 0.1293, -1.1055, -0.1049},
                                                    {-0.8725, 0.0932, -0.7338, 0.6002, -0.0687}};
  const TrainingSet set = make_builder(table).build(1);
  for (const TorchDevice device : {TorchDevice(), TorchDevice(c10::kCPU)}) {
    const model::DenseNetwork network =
        fit_wrsvm(get_example_refs(set), 5, {.regularization = 2},
                  {.linear = {.ranking_weight = 0}}, TrainContext(nullptr, device));
    const model::LinearLayer& layer = network.layers.at(0);
    for (size_t label = 0; label < expected.size(); ++label) {
      for (size_t i = 0; i < 4; ++i) {
        EXPECT_NEAR(layer.weights[label][i], expected[label][i], 0.005);
      }
      EXPECT_NEAR(layer.biases[label], expected[label][4], 0.005);
    }
  }
}

// LibTorch's CPU device runs the GPU's code path: device copies of the matrices, and one block.
TEST(WrsvmSolver, ATorchDeviceMatchesTheBlockedCpuPath) {
  const Table table = make_many_label_table(1);
  const TrainingSet set = make_builder(table).build(1);
  for (const int hidden : {0, 100}) {
    const auto fit_on_device = [&](TorchDevice device) {
      return fit_wrsvm(get_example_refs(set), set.vocabulary.size(), {.regularization = 3},
                       {.linear = {.hidden = hidden, .ranking_weight = 0}},
                       TrainContext(nullptr, device));
    };
    const model::DenseNetwork blocked_fit = fit_on_device({});
    const model::DenseNetwork torch_fit = fit_on_device(c10::kCPU);
    double squared_error = 0;
    double squared_norm = 0;
    for (const TrainingRow& row : table) {
      const std::vector<float> expected = blocked_fit.compute_margins(row.features);
      const std::vector<float> actual = torch_fit.compute_margins(row.features);
      for (size_t label = 0; label < actual.size(); ++label) {
        squared_error += std::pow(actual[label] - expected[label], 2);
        squared_norm += std::pow(expected[label] + 1, 2);
      }
    }
    EXPECT_LT(std::sqrt(squared_error / squared_norm), hidden > 0 ? 0.05 : 0.005) << hidden;
  }
}

// The loss of one row, computed directly from the objective in wrsvm_solver.h.
double compute_reference_loss(const std::vector<float>& margins, const std::vector<int>& labels,
                              const std::vector<double>& label_weights, double rho) {
  const auto hinge = [](double z) { return std::max(z, 0.0); };
  double loss = 0;
  for (int label = 0; label < std::ssize(margins); ++label) {
    if (!std::ranges::contains(labels, label)) {
      loss += std::pow(hinge(1 + margins[label]), 2);
      continue;
    }
    int rank = 0;
    double harmonic_number = 0;
    double violation_sum = 0;
    for (int other = 0; other < std::ssize(margins); ++other) {
      const double violation = hinge(1 - margins[label] + margins[other]);
      if (std::ranges::contains(labels, other) || violation == 0) continue;
      harmonic_number += 1.0 / ++rank;
      violation_sum += violation;
    }
    loss += label_weights[label] * (3 * std::pow(hinge(1 - margins[label]), 2) +
                                    rho * harmonic_number / std::max(rank, 1) * violation_sum);
  }
  return loss;
}

TEST(WrsvmSolver, GradientMatchesFiniteDifferences) {
  // Counts of 4, 1, 1, 1 and 1 give weights in the ratio 1 : 2 with a mean of 1.
  const TrainingSet set =
      make_builder({{{1}, {"a", "b"}}, {{2}, {"a", "c"}}, {{3}, {"a", "d"}}, {{4}, {"a", "e"}}})
          .build(1);
  const std::vector<double> weights{2.0 / 3, 4.0 / 3, 4.0 / 3, 4.0 / 3, 4.0 / 3};
  const WrsvmLoss loss(get_example_refs(set), 5, {.linear = {.ranking_weight = 2}});
  const std::vector margins{0.3F, -0.2F, 1.4F, -0.55F, -1.3F};
  constexpr float kDelta = 0.01F;
  for (const std::vector<int>& labels :
       {std::vector<int>{}, {0}, {2}, {0, 3}, {1, 2, 4}, {0, 1, 2, 3, 4}}) {
    std::vector<float> gradient(margins.size());
    loss.compute_gradient(margins, labels, gradient);
    for (size_t label = 0; label < margins.size(); ++label) {
      std::vector increased = margins;
      std::vector decreased = margins;
      increased[label] += kDelta;
      decreased[label] -= kDelta;
      const double difference = compute_reference_loss(increased, labels, weights, 2) -
                                compute_reference_loss(decreased, labels, weights, 2);
      EXPECT_NEAR(gradient[label], difference / (2 * kDelta), 1e-3);
    }
  }
}

TEST(CalibrationFit, RecoversTheGeneratingCurve) {
  constexpr size_t kRowCount = 30'000;  // Enough for the easy negatives to be subsampled.
  const std::vector<int64_t> counts{10, 100, 1000, 10'000};
  const model::Calibration expected{-0.5F, 6, 3, 1, {-1.5F, -1, -0.5F, 0}};
  std::mt19937 random(1);
  std::normal_distribution<float> margin_distribution(-0.6F, 0.6F);
  std::vector examples(kRowCount, Example{PackedFeatures({})});
  OutOfFoldMargins out_of_fold{.margins = Matrix(kRowCount, 4),
                               .informative = std::vector(4, true)};
  for (size_t row = 0; row < kRowCount; ++row) {
    std::vector<float> scores(4);
    for (size_t i = 0; i < 4; ++i) {
      out_of_fold.margins[row][i] = scores[i] = margin_distribution(random);
    }
    expected.apply(scores);
    for (int label = 0; label < 4; ++label) {
      if (std::bernoulli_distribution(scores[label])(random)) examples[row].labels.push_back(label);
    }
    out_of_fold.rows.push_back(&examples[row]);
  }
  const model::Calibration fitted =
      fit_calibration(out_of_fold, {.examples = examples, .label_counts = counts}, {}).calibration;
  EXPECT_NEAR(fitted.lower_slope, expected.lower_slope, 0.3);
  EXPECT_NEAR(fitted.upper_slope, expected.upper_slope, 0.15);
  EXPECT_NEAR(fitted.competitor_weight, expected.competitor_weight, 0.1);
  for (size_t i = 0; i < 4; ++i) EXPECT_NEAR(fitted.intercepts[i], expected.intercepts[i], 0.1);
}

TEST(CalibrationFit, IsIncreasingEvenIfTheMarginsAreInverted) {
  const Example positive{PackedFeatures({}), {0}};
  const Example negative{PackedFeatures({})};
  OutOfFoldMargins out_of_fold{.margins = Matrix(100, 1), .informative = {true}};
  for (size_t row = 0; row < 100; ++row) {
    out_of_fold.rows.push_back(row % 2 == 0 ? &positive : &negative);
    out_of_fold.margins[row][0] = row % 2 == 0 ? -1 : 1;
  }
  const TrainingSet set{.examples = std::vector(100, negative), .label_counts = {50}};
  const model::Calibration fitted = fit_calibration(out_of_fold, set, {}).calibration;
  EXPECT_GT(fitted.lower_slope, 0);
  EXPECT_GT(fitted.upper_slope, 0);
}

TEST(DecisionRuleFit, AThresholdIsHalfTheExpectedF1) {
  // Label 0 is certain, label 1 has an F1 of 0.8, and label 2 is never likely.
  Matrix probabilities(100, 3);
  for (size_t row = 0; row < 100; ++row) {
    std::ranges::copy(row < 50 ? std::array{1.0F, 0.8F, 0.1F} : std::array{0.0F, 0.2F, 0.1F},
                      probabilities[row].begin());
  }
  const TrainingSet set{.examples = std::vector(1000, Example{PackedFeatures({})}),
                        .vocabulary = {"a", "b", "c"},
                        .label_counts = {500, 500, 100}};
  const model::DecisionRule rule = fit_decision_rule(probabilities, set, {}, {});
  EXPECT_NEAR(rule.thresholds[0], 0.5, 1e-6);
  EXPECT_NEAR(rule.thresholds[1], 0.4, 1e-6);
  EXPECT_NEAR(rule.thresholds[2], 0.25, 1e-6);
}

}  // namespace
}  // namespace pga::train
