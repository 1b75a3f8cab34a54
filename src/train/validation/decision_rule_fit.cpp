#include "train/validation/decision_rule_fit.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

namespace pga::train {
namespace {

using model::DecisionRule;

constexpr float kEvenOdds = 0.5F;
// A lower threshold would give too many false positives, even where it raises F1.
constexpr float kMinThreshold = 0.25F;
constexpr float kMinProbability = 0.01F;
// Macro F1 also gains from the top_k slots for which no label is probable.
constexpr float kMinProbabilityForF1 = 0.001F;
constexpr int kThresholdIterations = 4;
constexpr int kGainIterations = 12;
constexpr float kDamping = 0.4F;
// Pseudo-counts, so that a single image does not change a rare label's rule much.
constexpr double kSupportPseudoCount = 2;
constexpr double kPredictionPseudoCount = 10;
constexpr double kF1Weight = 2;
// F1 is maximized for a test set of this size, relative to the training set.
constexpr double kTestSetFraction = 0.1;

// The predictions of a rule for one label.
struct PredictionCounts {
  double predicted = 0;
  double expected_correct = 0;

  double get_precision() const { return expected_correct / (predicted + 1); }
};

std::vector<PredictionCounts> count_predictions(const DecisionRule& rule,
                                                const Matrix& probabilities,
                                                std::optional<int> top_k) {
  std::vector<PredictionCounts> counts(probabilities.get_column_count());
  for (size_t row = 0; row < probabilities.get_row_count(); ++row) {
    for (const int label : rule.select_labels(probabilities[row], top_k)) {
      ++counts[label].predicted;
      counts[label].expected_correct += probabilities[row][label];
    }
  }
  return counts;
}

// The probabilities count the labels that apply, but `supports` only those that are listed.
void add_unlisted_support(const Matrix& probabilities, std::span<double> supports) {
  const std::span values = probabilities.get_values();
  const double expected = std::accumulate(values.begin(), values.end(), 0.0);
  const double listed = std::accumulate(supports.begin(), supports.end(), 0.0);
  for (double& support : supports) support *= std::max(expected / listed, 1.0);
}

// Fixed-point iteration: the best threshold is half the best F1 (Lipton, Elkan and Naryanaswamy
// 2014).
void fit_thresholds(const Matrix& probabilities, std::span<const double> supports,
                    DecisionRule& rule) {
  for (int iteration = 0; iteration < kThresholdIterations; ++iteration) {
    const std::vector counts = count_predictions(rule, probabilities, std::nullopt);
    for (size_t label = 0; label < counts.size(); ++label) {
      const double half_f1 =
          counts[label].expected_correct / (counts[label].predicted + supports[label]);
      rule.thresholds[label] = std::clamp(static_cast<float>(half_f1), kMinThreshold, kEvenOdds);
    }
  }
}

// One more prediction of a label with probability p adds (recall + precision) p - cost to the
// objective's second term, multiplied by the number of labels.
struct MarginalGain {
  double recall = 0;
  double precision = 0;
  double cost = 0;
};
using MarginalGainFunction = std::function<std::vector<MarginalGain>(
    std::span<const PredictionCounts> counts, std::span<const double> supports)>;

// One more prediction adds p / support to a label's recall, and (p - precision) / predicted to its
// precision.
std::vector<MarginalGain> compute_balanced_gains(std::span<const PredictionCounts> counts,
                                                 std::span<const double> supports) {
  std::vector<MarginalGain> gains;
  for (size_t label = 0; label < counts.size(); ++label) {
    const double per_prediction = 1 / (counts[label].predicted + kPredictionPseudoCount);
    gains.push_back({1 / (supports[label] + kSupportPseudoCount), per_prediction,
                     per_prediction * counts[label].get_precision()});
  }
  return gains;
}

// The same for a test set of `scale` times the held-out rows, with Poisson-distributed counts.
// There a rare label is often predicted once or never, and its first prediction cannot lower its
// precision. F1 gains more from whichever of P and R is lower.
std::vector<MarginalGain> compute_f1_gains(double scale, std::span<const PredictionCounts> counts,
                                           std::span<const double> supports) {
  constexpr double kEpsilon = 0.01;
  const auto compute_nonzero_probability = [&](double count) {
    return -std::expm1(-scale * count);
  };
  double precision = kEpsilon;
  double recall = kEpsilon;
  for (size_t label = 0; label < counts.size(); ++label) {
    precision +=
        compute_nonzero_probability(counts[label].predicted) * counts[label].get_precision();
    recall += compute_nonzero_probability(supports[label]) *
              std::min(counts[label].expected_correct / supports[label], 1.0);
  }
  const double precision_weight = 2 * kF1Weight * std::pow(recall / (precision + recall), 2);
  const double recall_weight = 2 * kF1Weight * std::pow(precision / (precision + recall), 2);

  std::vector<MarginalGain> gains;
  for (size_t label = 0; label < counts.size(); ++label) {
    const double predicted = counts[label].predicted + kEpsilon;
    const double per_prediction = compute_nonzero_probability(predicted) / predicted;
    const double if_first = scale * (1 - compute_nonzero_probability(predicted));
    gains.push_back(
        {recall_weight * compute_nonzero_probability(supports[label]) / supports[label],
         precision_weight * per_prediction,
         precision_weight * (per_prediction - if_first) * counts[label].get_precision()});
  }
  return gains;
}

// Damped fixed-point iteration: the rule's gains and costs move towards the marginal gains, which
// depend on what the rule predicts.
void fit_gains(const Matrix& probabilities, std::span<const double> supports,
               const TrainOptions& options, const MarginalGainFunction& compute_gains,
               DecisionRule& rule, const TrainContext& context) {
  const double weight = options.balance * std::accumulate(supports.begin(), supports.end(), 0.0) /
                        static_cast<double>(supports.size());
  rule.min_probability =
      options.optimize == RuleObjective::kMacroF1 ? kMinProbabilityForF1 : kMinProbability;
  rule.accept_probability = kEvenOdds;
  const std::vector initial_gains =
      compute_gains(std::vector<PredictionCounts>(supports.size()), supports);
  for (size_t label = 0; label < supports.size(); ++label) {
    rule.gains[label] = static_cast<float>(1 + weight * initial_gains[label].recall);
  }
  for (int iteration = 0; iteration < kGainIterations; ++iteration) {
    context.report_progress(static_cast<double>(iteration) / kGainIterations);
    const std::vector gains =
        compute_gains(count_predictions(rule, probabilities, options.top_k), supports);
    for (size_t label = 0; label < gains.size(); ++label) {
      const MarginalGain& marginal = gains[label];
      const auto gain = static_cast<float>(1 + weight * (marginal.recall + marginal.precision));
      const auto cost = static_cast<float>(weight * marginal.cost);
      rule.gains[label] = std::lerp(rule.gains[label], gain, kDamping);
      rule.costs[label] = std::lerp(rule.costs[label], cost, kDamping);
    }
  }
}

}  // namespace

DecisionRule fit_decision_rule(const Matrix& probabilities, const TrainingSet& set,
                               const TrainOptions& options, const TrainContext& context) {
  DecisionRule rule = DecisionRule::from_thresholds(std::vector(set.vocabulary.size(), kEvenOdds));
  if (probabilities.get_row_count() == 0) return rule;

  const double held_out_fraction =
      static_cast<double>(probabilities.get_row_count()) / static_cast<double>(set.examples.size());
  std::vector<double> supports;
  supports.reserve(set.label_counts.size());
  for (const int64_t count : set.label_counts) {
    supports.push_back(held_out_fraction * static_cast<double>(count));
  }
  if (set.noise_model != LabelNoiseModel::kNone) add_unlisted_support(probabilities, supports);

  fit_thresholds(probabilities, supports, rule);
  if (options.balance > 0 && std::cmp_less(options.top_k, supports.size())) {
    MarginalGainFunction compute_gains = compute_balanced_gains;
    if (options.optimize == RuleObjective::kMacroF1) {
      compute_gains = std::bind_front(compute_f1_gains, kTestSetFraction / held_out_fraction);
    }
    fit_gains(probabilities, supports, options, compute_gains, rule, context);
  }
  return rule;
}

}  // namespace pga::train
