// Multiple kernel learning on images and words. Its model reads an image's words too, and falls
// back to an image-only SVM for an image without any.

#include <algorithm>

#include "model/heads/mkl_head.h"
#include "train/methods/semi_supervised/two_view_method.h"

namespace pga::train {
namespace {

constexpr double kInitialRegularization = 0.3;
constexpr double kRegularizationFactor = 3;

// Holds out only rows with words, because the two-view SVMs score no others.
ValidationResult select_regularization(const TwoViewData& data, std::vector<Fold> folds,
                                       const TrainContext& context) {
  for (Fold& fold : folds) {
    std::erase_if(fold.held_out, [](const Example* row) { return row->words.empty(); });
  }
  TrialRunner trials(context, /*progress_per_trial=*/0.5);
  const auto try_regularization = [&](double regularization) {
    return trials.run_trial([&](const TrainContext& trial_context) {
      return validate_svms(data, folds, {SvmInputs::kBoth, regularization}, trial_context);
    });
  };
  const std::optional<double> fixed = data.get_task().options.regularization;
  try_regularization(fixed.value_or(kInitialRegularization));
  if (!fixed) search_log_scale(kInitialRegularization, kRegularizationFactor, try_regularization);
  return std::move(trials).take_best();
}

Matrix copy_transposed(const Matrix& matrix) {
  Matrix transposed(matrix.get_column_count(), matrix.get_row_count());
  for (size_t row = 0; row < matrix.get_row_count(); ++row) {
    for (size_t column = 0; column < matrix.get_column_count(); ++column) {
      transposed[column][row] = matrix[row][column];
    }
  }
  return transposed;
}

Candidate prepare_mkl(const TrainingTask& task, const TrainContext& context) {
  const TwoViewData data(task, context.subrange(0, 0.1));
  const std::vector<Fold> folds = make_standard_folds(task.set, task.options.seed);
  const ValidationResult with_words =
      select_regularization(data, folds, context.subrange(0.1, 0.65));
  const SvmSettings two_view_settings{SvmInputs::kBoth, with_words.regularization};
  const SvmSettings image_settings{SvmInputs::kImage, with_words.regularization};
  Candidate candidate{
      .settings = data.get_settings(),
      .validation = validate_svms(data, folds, image_settings, context.subrange(0.65, 0.8))};
  candidate.settings.regularization = with_words.regularization;

  // Scores each held-out row as the model would. `with_words` lists its rows in the same order.
  ValidationResult& validation = candidate.validation;
  for (size_t row = 0, row_with_words = 0; row < validation.rows.size(); ++row) {
    if (validation.rows[row]->words.empty()) continue;
    std::ranges::copy(with_words.probabilities[row_with_words++],
                      validation.probabilities[row].begin());
  }

  const TwoViewSplit split = data.make_full_split();
  const TwoViewSvms two_view = fit_svms(data, two_view_settings, split, context.subrange(0.8, 0.9));
  const TwoViewSvms image_only = fit_svms(data, image_settings, split, context.subrange(0.9, 1));
  const model::MklHead head(
      data.make_expansion(image_only.image_weights), validation.calibration,
      {model::WordIndex(task.set.words), data.make_expansion(two_view.image_weights).coefficients,
       copy_transposed(two_view.word_weights), with_words.calibration});
  candidate.fit = [head](const TrainContext&) { return std::make_unique<model::MklHead>(head); };
  return candidate;
}

}  // namespace

template <>
Trainer make_trainer<"mkl">() {
  return {.prepare = prepare_mkl};
}

}  // namespace pga::train
