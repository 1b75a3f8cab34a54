#pragma once

// Scores rows out of fold, to select a method's hyperparameters and to calibrate it.

#include <functional>
#include <limits>
#include <optional>
#include <utility>

#include "model/calibration.h"
#include "model/decision_rule.h"
#include "tensor/matrix.h"
#include "train/train_context.h"
#include "train/validation/calibration_fit.h"
#include "train/validation/folds.h"
#include "train/validation/metrics.h"

namespace pga::train {

// Maps an image's features to a margin for each label: about 1 for a positive, -1 for a negative.
using MarginFunction = std::function<std::vector<float>(std::span<const float> features)>;
using MarginFitter =
    std::function<MarginFunction(const ExampleRefs&, double regularization, const TrainContext&)>;

struct ValidationScore {
  double log_loss = std::numeric_limits<double>::infinity();
  double map = 0;  // Mean average precision.

  // Whether it is significantly better than `other`, which was measured on the same rows.
  bool is_better_than(const ValidationScore& other) const;
};

struct ValidationResult {
  double regularization = 0;
  model::Calibration calibration;
  ExampleRefs rows;      // The held-out rows, possibly none.
  Matrix probabilities;  // rows x labels, each row from a fit that did not see it.
  ValidationScore score;
  LabelNoise noise;

  // Without `top_k`, `rule` selects the labels that reach their thresholds.
  EvaluationReport evaluate(const TrainingSet& set, const model::DecisionRule& rule,
                            std::optional<int> top_k, const TrainContext& context) const;
};

// Calibrates and scores out-of-fold margins.
ValidationResult validate_margins(const TrainingSet& set, OutOfFoldMargins out_of_fold,
                                  const TrainContext& context);

// Runs the trials of a hyperparameter search, and keeps the best result.
class TrialRunner {
 public:
  // The number of trials is not known in advance, so each takes `progress_per_trial` of what
  // remains of the context's range.
  TrialRunner(TrainContext context, double progress_per_trial)
      : context_(std::move(context)), progress_per_trial_(progress_per_trial) {}

  // Returns whether the result of `validate` is the new best, as the first always is.
  bool run_trial(const std::function<ValidationResult(const TrainContext&)>& validate);

  ValidationResult take_best() && { return std::move(best_); }

 private:
  TrainContext context_;
  double progress_per_trial_;
  double progress_ = 0;
  bool has_best_ = false;
  ValidationResult best_;
};

// Line search that multiplies or divides `initial`, which the caller has tried, by `factor` for as
// long as `try_value` reports an improvement. A loss is nearly convex in the logarithm of a
// hyperparameter, so this ends near its minimum.
void search_log_scale(double initial, double factor, const std::function<bool(double)>& try_value);

struct RegularizationSearch {
  std::optional<double> fixed;  // Skips the search.
  double initial = 0;
};

// Selects the regularization on the standard folds. `fit` is called on several threads at once.
ValidationResult cross_validate(const TrainingSet& set, const MarginFitter& fit,
                                RegularizationSearch search, uint64_t seed,
                                const TrainContext& context);

}  // namespace pga::train
