// Kernel ridge regression. Its hyperparameters are selected by leave-one-group-out validation on
// the landmarks. A table with more rows than landmarks is then fitted by the Nyström approximation.

#include <map>

#include "model/heads/kernel_head.h"
#include "train/data/normalization.h"
#include "train/solvers/kernel_ridge.h"
#include "train/trainer.h"
#include "train/validation/out_of_fold_predictions.h"

namespace pga::train {
namespace {

constexpr int kDefaultRank = 6000;
constexpr double kInitialGamma = 1;
constexpr double kGammaFactor = 2;
constexpr double kInitialRegularization = 0.3;
constexpr double kRegularizationFactor = 3;

// `ridge` was fitted to `rows`.
ValidationResult validate_leave_one_group_out(const TrainingSet& set, const ExampleRefs& rows,
                                              const ExactRidge& ridge,
                                              const TrainContext& context) {
  std::map<size_t, std::vector<size_t>> indices_by_group;
  for (size_t index = 0; index < rows.size(); ++index) {
    indices_by_group[rows[index]->group].push_back(index);
  }

  OutOfFoldPredictions predictions;
  std::vector<const Example*> first_examples(set.vocabulary.size());
  std::vector<bool> is_in_several_groups(set.vocabulary.size());
  for (const auto& [group, indices] : indices_by_group) {
    context.check_cancelled();
    ExampleRefs members;
    for (const size_t index : indices) {
      members.push_back(rows[index]);
      for (const int label : rows[index]->labels) {
        if (first_examples[label] == nullptr) first_examples[label] = rows[index];
        if (first_examples[label]->group != group) is_in_several_groups[label] = true;
      }
    }
    if (can_hold_out(indices.size(), rows.size())) {
      predictions.add(members, ridge.predict_left_out(indices));
    }
  }
  return predictions.validate(set, std::move(is_in_several_groups), context);
}

struct ExactFit {
  double gamma = 0;
  double regularization = 0;
  std::shared_ptr<const ExactRidge> ridge;
  ValidationResult validation;
};

// Coordinate search over gamma, then the regularization. `features` has a normalized row for each
// of `rows`.
ExactFit select_exact_fit(const TrainingTask& task, const ExampleRefs& rows, const Matrix& features,
                          const TrainContext& context) {
  const Matrix gram_matrix = compute_gram_matrix(features);
  TrialRunner trials(context, /*progress_per_trial=*/0.25);
  ExactFit best;
  const auto try_settings = [&](double gamma, double regularization) {
    std::shared_ptr<const ExactRidge> ridge;
    const bool is_best = trials.run_trial([&](const TrainContext& trial_context) {
      ridge = std::make_shared<ExactRidge>(
          rows, task.set.vocabulary.size(), gram_matrix, static_cast<float>(gamma),
          static_cast<float>(regularization), trial_context.subrange(0, 0.8));
      return validate_leave_one_group_out(task.set, rows, *ridge, trial_context.subrange(0.8, 1));
    });
    if (is_best) best = {gamma, regularization, std::move(ridge)};
    return is_best;
  };
  const TrainOptions& options = task.options;
  try_settings(options.kernel.gamma.value_or(kInitialGamma),
               options.regularization.value_or(kInitialRegularization));
  if (!options.kernel.gamma) {
    search_log_scale(kInitialGamma, kGammaFactor,
                     [&](double gamma) { return try_settings(gamma, best.regularization); });
  }
  if (!options.regularization) {
    search_log_scale(kInitialRegularization, kRegularizationFactor, [&](double regularization) {
      return try_settings(best.gamma, regularization);
    });
  }
  best.validation = std::move(trials).take_best();
  return best;
}

// `ridge` was fitted to all rows.
ValidationResult validate_exact_fit_on_folds(const TrainingTask& task, const ExactRidge& ridge,
                                             const TrainContext& context) {
  const auto predict = [&](const Fold&, const ExampleRefs& left_out,
                           const TrainContext& fold_context) {
    fold_context.check_cancelled();
    std::vector<size_t> indices;
    for (const Example* row : left_out) indices.push_back(task.set.get_index(row));
    return ridge.predict_left_out(indices);
  };
  return validate_folds(task.set, make_standard_folds(task.set, task.options.seed), predict,
                        context);
}

// Sets expansion.coefficients.
ValidationResult fit_low_rank(const TrainingTask& task, double regularization,
                              model::KernelExpansion& expansion, const TrainContext& context) {
  const LowRankRidge ridge(expansion, get_example_refs(task.set), task.set.vocabulary.size(),
                           static_cast<float>(regularization), context.subrange(0, 0.5));
  expansion.coefficients = ridge.solve_without({}, context.subrange(0.5, 0.55));
  const auto predict = [&](const Fold& fold, const ExampleRefs& left_out,
                           const TrainContext& fold_context) {
    return ridge.predict(fold.held_out,
                         ridge.solve_without(left_out, fold_context.subrange(0, 0.9)),
                         fold_context.subrange(0.9, 1));
  };
  return validate_folds(task.set, make_standard_folds(task.set, task.options.seed), predict,
                        context.subrange(0.55, 1));
}

Candidate prepare_kernel(const TrainingTask& task, const TrainContext& context) {
  const int rank = task.options.kernel.rank.value_or(kDefaultRank);
  const ExampleRefs rows = get_example_refs(task.set);
  const ExampleRefs landmarks =
      sample_landmarks(rows, task.set.vocabulary.size(), rank, task.options.seed);
  const double selection_progress =
      static_cast<double>(landmarks.size()) / static_cast<double>(rows.size());
  model::KernelExpansion expansion{.center = compute_feature_mean(rows, context)};
  expansion.landmarks = unpack_normalized(landmarks, expansion.center);
  ExactFit best = select_exact_fit(task, landmarks, expansion.landmarks,
                                   context.subrange(0, selection_progress));
  expansion.gamma = static_cast<float>(best.gamma);

  Candidate candidate{.settings = task.options};
  candidate.settings.kernel = {.gamma = best.gamma, .rank = rank};
  candidate.settings.regularization = best.regularization;
  if (landmarks.size() == rows.size()) {
    expansion.coefficients = best.ridge->get_coefficients();
    candidate.validation = std::move(best.validation);
    candidate.validate_on_folds = [task, ridge = best.ridge](const TrainContext& folds_context) {
      return validate_exact_fit_on_folds(task, *ridge, folds_context);
    };
  } else {
    best.ridge.reset();  // Frees its matrices before the next fit.
    candidate.validation =
        fit_low_rank(task, best.regularization, expansion, context.subrange(selection_progress, 1));
  }
  candidate.fit = [expansion = std::move(expansion),
                   calibration = candidate.validation.calibration](const TrainContext&) {
    return std::make_unique<model::KernelHead>(expansion, calibration);
  };
  return candidate;
}

}  // namespace

template <>
Trainer make_trainer<"kernel">() {
  return {.prepare = prepare_kernel};
}

}  // namespace pga::train
