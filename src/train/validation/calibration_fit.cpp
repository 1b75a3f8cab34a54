#include "train/validation/calibration_fit.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>

namespace pga::train {
namespace {

constexpr float kBreakpoint = -0.5F;

// The curve's coefficients, followed by the logits of the two rates of LabelNoise.
enum Parameter : size_t {
  kLowerSlope,
  kUpperSlope,
  kCompetitorWeight,
  kLogCountWeight,
  kIntercept,
  kMissingLogit,
  kWrongLogit,
  kParameterCount
};
constexpr size_t kCurveParameterCount = kMissingLogit;
using Parameters = std::array<double, kParameterCount>;

constexpr double kUnbounded = -std::numeric_limits<double>::infinity();
constexpr Parameters kPriorMean{5, 5, 0, 0, -2.5, -2.5, -2.5};
constexpr Parameters kPriorPrecision{0.1, 0.1, 0.5, 1, 0.1, 0.5, 0.5};
// The probability must increase with the margin, even if a small sample suggests otherwise.
constexpr Parameters kLowerBounds{1, 1, 0, 0, kUnbounded, kUnbounded, kUnbounded};

constexpr size_t kMaxEasyNegatives = 100'000;
constexpr int kMaxNewtonSteps = 50;
constexpr int kMaxStepHalvings = 30;
constexpr double kRelativeTolerance = 1e-7;

// One label of one held-out row.
struct Observation {
  std::array<float, kCurveParameterCount> regressors;
  float weight;
  float label_prevalence;
  bool is_listed;
  bool is_rejected;

  double compute_logit(const Parameters& parameters) const {
    return std::inner_product(regressors.begin(), regressors.end(), parameters.begin(), 0.0);
  }
};

std::vector<float> compute_centered_logs(std::span<const int64_t> counts) {
  std::vector<float> logs;
  for (const int64_t count : counts) logs.push_back(std::log(static_cast<float>(count)));
  const float mean =
      std::accumulate(logs.begin(), logs.end(), 0.0F) / static_cast<float>(logs.size());
  for (float& value : logs) value -= mean;
  return logs;
}

// Nearly all observations are easy negatives, below the breakpoint. These are subsampled at a fixed
// stride and reweighted.
std::vector<Observation> collect_observations(const OutOfFoldMargins& out_of_fold,
                                              const TrainingSet& set,
                                              std::span<const float> log_counts) {
  const size_t stride = 1 + out_of_fold.margins.get_values().size() / kMaxEasyNegatives;
  std::vector<Observation> observations;
  for (size_t row = 0; row < out_of_fold.rows.size(); ++row) {
    const Example& example = *out_of_fold.rows[row];
    const std::span margins = out_of_fold.margins[row];
    const model::CompetitorMargins competitors(margins, kBreakpoint);
    for (size_t label = 0; label < margins.size(); ++label) {
      const bool is_listed = std::ranges::binary_search(example.labels, label);
      const float excess = margins[label] - kBreakpoint;
      const bool is_easy = !is_listed && excess < 0;
      if (!out_of_fold.informative[label] || (is_easy && (row + label) % stride != 0)) continue;
      observations.push_back({.regressors = {std::min(excess, 0.0F), std::max(excess, 0.0F),
                                             -competitors[label], log_counts[label], 1},
                              .weight = is_easy ? static_cast<float>(stride) : 1,
                              .label_prevalence = set.get_prevalence(label),
                              .is_listed = is_listed,
                              .is_rejected = std::ranges::binary_search(example.rejected, label)});
    }
  }
  return observations;
}

// The number of leading parameters to fit. The others stay at their prior means, and are unused.
size_t count_free_parameters(LabelNoiseModel noise_model) {
  if (noise_model == LabelNoiseModel::kNone) return kCurveParameterCount;
  return noise_model == LabelNoiseModel::kMissing ? kWrongLogit : kParameterCount;
}

LabelNoise get_label_noise(const Parameters& parameters, size_t free_count) {
  return {
      .missing_rate = kMissingLogit < free_count ? model::sigmoid(parameters[kMissingLogit]) : 0,
      .wrong_rate = kWrongLogit < free_count ? model::sigmoid(parameters[kWrongLogit]) : 0};
}

// The objective at `parameters`, with its gradient and its expected Hessian (Fisher scoring).
struct QuadraticModel {
  Parameters parameters{};
  double loss = 0;
  Parameters gradient{};
  std::array<Parameters, kParameterCount> hessian{};
};

QuadraticModel evaluate_objective(std::span<const Observation> observations,
                                  const Parameters& parameters, size_t free_count) {
  constexpr double kMaxLogit = 200;
  QuadraticModel result{.parameters = parameters};
  for (size_t i = 0; i < kParameterCount; ++i) {
    const double deviation = parameters[i] - kPriorMean[i];
    result.loss += kPriorPrecision[i] * deviation * deviation / 2;
    result.gradient[i] = kPriorPrecision[i] * deviation;
    result.hessian[i][i] = kPriorPrecision[i];
  }
  const LabelNoise noise = get_label_noise(parameters, free_count);
  for (const Observation& observation : observations) {
    const double odds =
        std::exp(std::clamp(observation.compute_logit(parameters), -kMaxLogit, kMaxLogit));
    const double p_absent = 1 / (1 + odds);
    const double p_present = odds * p_absent;
    const double false_negative_rate = observation.is_rejected ? 0 : noise.missing_rate;
    const double false_positive_rate =
        observation.is_rejected ? 0 : noise.wrong_rate * observation.label_prevalence;
    const double p_listed = (1 - false_negative_rate) * p_present + false_positive_rate * p_absent;
    const double p_unlisted =
        false_negative_rate * p_present + (1 - false_positive_rate) * p_absent;
    Parameters derivatives{};  // Of p_listed.
    for (size_t i = 0; i < kCurveParameterCount; ++i) {
      derivatives[i] = (1 - false_negative_rate - false_positive_rate) * p_present * p_absent *
                       observation.regressors[i];
    }
    derivatives[kMissingLogit] = -p_present * false_negative_rate * (1 - noise.missing_rate);
    derivatives[kWrongLogit] = p_absent * false_positive_rate * (1 - noise.wrong_rate);

    result.loss -= observation.weight * std::log(observation.is_listed ? p_listed : p_unlisted);
    const double information = observation.weight / (p_listed * p_unlisted);
    for (size_t i = 0; i < free_count; ++i) {
      const double weighted_derivative = information * derivatives[i];
      result.gradient[i] += weighted_derivative * (observation.is_listed ? -p_unlisted : p_listed);
      for (size_t j = 0; j < free_count; ++j) {
        result.hessian[i][j] += weighted_derivative * derivatives[j];
      }
    }
  }
  return result;
}

// Minimizes the quadratic model subject to kLowerBounds, by coordinate descent.
Parameters solve_newton_step(const QuadraticModel& quadratic) {
  constexpr int kSweepCount = 2000;
  Parameters step{};
  for (int sweep = 0; sweep < kSweepCount; ++sweep) {
    for (size_t i = 0; i < kParameterCount; ++i) {
      const double derivative = std::inner_product(
          step.begin(), step.end(), quadratic.hessian[i].begin(), quadratic.gradient[i]);
      step[i] = std::max(step[i] - derivative / quadratic.hessian[i][i],
                         kLowerBounds[i] - quadratic.parameters[i]);
    }
  }
  std::ranges::transform(step, quadratic.parameters, step.begin(), std::plus());
  return step;
}

// Newton's method with a backtracking line search.
QuadraticModel minimize_objective(std::span<const Observation> observations, size_t free_count,
                                  const TrainContext& context) {
  QuadraticModel best = evaluate_objective(observations, kPriorMean, free_count);
  for (int step = 0; step < kMaxNewtonSteps; ++step) {
    Parameters target = solve_newton_step(best);
    QuadraticModel next;
    for (int halving = 0; halving < kMaxStepHalvings; ++halving) {
      context.report_progress(static_cast<double>(step) / kMaxNewtonSteps);
      next = evaluate_objective(observations, target, free_count);
      if (next.loss <= best.loss * (1 + kRelativeTolerance)) break;
      for (size_t i = 0; i < kParameterCount; ++i) {
        target[i] = std::midpoint(target[i], best.parameters[i]);
      }
    }
    if (!(next.loss < best.loss * (1 - kRelativeTolerance))) break;
    best = next;
  }
  return best;
}

}  // namespace

CalibrationFit fit_calibration(const OutOfFoldMargins& out_of_fold, const TrainingSet& set,
                               const TrainContext& context) {
  const std::vector<float> log_counts = compute_centered_logs(set.label_counts);
  const size_t free_count = count_free_parameters(set.noise_model);
  const QuadraticModel best =
      minimize_objective(collect_observations(out_of_fold, set, log_counts), free_count, context);
  const Parameters& parameters = best.parameters;
  model::Calibration calibration{
      .breakpoint = kBreakpoint,
      .lower_slope = static_cast<float>(parameters[kLowerSlope]),
      .upper_slope = static_cast<float>(parameters[kUpperSlope]),
      .competitor_weight = static_cast<float>(parameters[kCompetitorWeight])};
  for (const float log_count : log_counts) {
    calibration.intercepts.push_back(
        static_cast<float>(parameters[kIntercept] + parameters[kLogCountWeight] * log_count));
  }
  return {std::move(calibration), best.loss, get_label_noise(parameters, free_count)};
}

}  // namespace pga::train
