#include "train/validation/cross_validation.h"

#include <algorithm>
#include <cmath>

#include "train/parallel_tasks.h"

namespace pga::train {
namespace {

constexpr double kRegularizationFactor = 3;
constexpr int kMaxTrialCount = 5;
// In units of log likelihood. A smaller difference, like any on a tiny table, is noise.
constexpr double kMinLogLossImprovement = 2;
// A trial stops early if it does not improve on a first fold of at least this many rows.
constexpr size_t kMinRowsForEarlyStopping = 500;

// Returns `previous`, the margins of other folds, followed by those of `folds`.
OutOfFoldMargins compute_out_of_fold_margins(const TrainingSet& set, std::span<const Fold> folds,
                                             const MarginFitter& fit, double regularization,
                                             const OutOfFoldMargins& previous,
                                             const TrainContext& context) {
  OutOfFoldMargins result{.rows = previous.rows,
                          .informative = find_labels_in_all_folds(set, folds)};
  for (size_t label = 0; label < previous.informative.size(); ++label) {
    if (!previous.informative[label]) result.informative[label] = false;
  }
  std::vector<size_t> row_offsets;
  for (const Fold& fold : folds) {
    row_offsets.push_back(result.rows.size());
    result.rows.append_range(fold.held_out);
  }
  result.margins = Matrix(result.rows.size(), set.vocabulary.size());
  std::ranges::copy(previous.margins.get_values(), result.margins.get_values().begin());

  const auto fit_fold = [&](size_t index, const TrainContext& fold_context) {
    const Fold& fold = folds[index];
    const MarginFunction compute_margins = fit(fold.training, regularization, fold_context);
    std::vector<float> features(set.get_feature_count());
    size_t next_row = row_offsets[index];
    for (const Example* row : fold.held_out) {
      fold_context.report_progress(1);
      row->features.unpack(features);
      std::ranges::copy(compute_margins(features), result.margins[next_row++].begin());
    }
  };
  run_tasks(folds.size(), fit_fold, context);
  return result;
}

// Stores the score of the first fold in `first_fold`. If that is no better than
// `first_fold_to_beat`, stops early with a result that is better than no other.
ValidationResult validate_regularization(const TrainingSet& set, std::span<const Fold> folds,
                                         const MarginFitter& fit, double regularization,
                                         const std::optional<ValidationScore>& first_fold_to_beat,
                                         ValidationScore& first_fold, const TrainContext& context) {
  OutOfFoldMargins out_of_fold;
  double progress = 0;
  if (folds.size() > 1 && folds.front().held_out.size() >= kMinRowsForEarlyStopping) {
    progress = 0.2;
    out_of_fold = compute_out_of_fold_margins(set, folds.first(1), fit, regularization, {},
                                              context.subrange(0, 0.19));
    first_fold = validate_margins(set, out_of_fold, context.subrange(0.19, progress)).score;
    if (first_fold_to_beat && !first_fold.is_better_than(*first_fold_to_beat)) return {};
    folds = folds.subspan(1);
  }
  out_of_fold = compute_out_of_fold_margins(set, folds, fit, regularization, out_of_fold,
                                            context.subrange(progress, 0.95));
  ValidationResult result =
      validate_margins(set, std::move(out_of_fold), context.subrange(0.95, 1));
  result.regularization = regularization;
  return result;
}

}  // namespace

// Log loss has low variance even on a small table, but is dominated by the frequent labels, which
// prefer stronger regularization than the rest. mAP weights all labels equally, but is noisy.
bool ValidationScore::is_better_than(const ValidationScore& other) const {
  return log_loss < other.log_loss - kMinLogLossImprovement && map >= other.map;
}

EvaluationReport ValidationResult::evaluate(const TrainingSet& set, const model::DecisionRule& rule,
                                            std::optional<int> top_k,
                                            const TrainContext& context) const {
  const auto score_row = [&](size_t row) {
    const std::span scores = probabilities[row];
    return ScoredRow{.true_labels = rows[row]->labels,
                     .predicted_labels = rule.select_labels(scores, top_k),
                     .scores = {scores.begin(), scores.end()}};
  };
  return compute_metrics(set.vocabulary, rows.size(), score_row, context);
}

ValidationResult validate_margins(const TrainingSet& set, OutOfFoldMargins out_of_fold,
                                  const TrainContext& context) {
  auto [calibration, loss, noise] = fit_calibration(out_of_fold, set, context.subrange(0, 0.5));
  for (size_t row = 0; row < out_of_fold.rows.size(); ++row) {
    calibration.apply(out_of_fold.margins[row]);
  }
  ValidationResult result{.calibration = std::move(calibration),
                          .rows = std::move(out_of_fold.rows),
                          .probabilities = std::move(out_of_fold.margins),
                          .noise = noise};
  // mAP does not depend on the decision rule.
  const auto rule = model::DecisionRule::from_thresholds(std::vector(set.vocabulary.size(), 1.0F));
  result.score = {loss, result.evaluate(set, rule, std::nullopt, context.subrange(0.5, 1)).map};
  return result;
}

bool TrialRunner::run_trial(const std::function<ValidationResult(const TrainContext&)>& validate) {
  const double begin = std::exchange(progress_, std::lerp(progress_, 1.0, progress_per_trial_));
  ValidationResult result = validate(context_.subrange(begin, progress_));
  if (has_best_ && !result.score.is_better_than(best_.score)) return false;
  best_ = std::move(result);
  has_best_ = true;
  return true;
}

void search_log_scale(double initial, double factor, const std::function<bool(double)>& try_value) {
  int trial_count = 1;
  for (const double step : {factor, 1 / factor}) {
    double best = initial;
    while (trial_count++ < kMaxTrialCount && try_value(best * step)) best *= step;
    if (best != initial) return;
  }
}

ValidationResult cross_validate(const TrainingSet& set, const MarginFitter& fit,
                                RegularizationSearch search, uint64_t seed,
                                const TrainContext& context) {
  const std::vector<Fold> folds = make_standard_folds(set, seed);
  TrialRunner trials(context, search.fixed ? 1 : 0.5);
  std::optional<ValidationScore> best_first_fold;
  const auto try_regularization = [&](double regularization) {
    ValidationScore first_fold;
    const bool is_best = trials.run_trial([&](const TrainContext& trial_context) {
      return validate_regularization(set, folds, fit, regularization, best_first_fold, first_fold,
                                     trial_context);
    });
    if (is_best) best_first_fold = first_fold;
    return is_best;
  };
  try_regularization(search.fixed.value_or(search.initial));
  if (!search.fixed) search_log_scale(search.initial, kRegularizationFactor, try_regularization);
  return std::move(trials).take_best();
}

}  // namespace pga::train
