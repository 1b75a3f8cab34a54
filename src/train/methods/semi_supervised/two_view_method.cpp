#include "train/methods/semi_supervised/two_view_method.h"

#include "model/heads/kernel_head.h"
#include "tensor/matmul.h"
#include "train/validation/out_of_fold_predictions.h"

namespace pga::train {
namespace {

// Returns predictions for every row of the data, labels x rows.
using SplitPredictor = std::function<Matrix(const TwoViewSplit&, const TrainContext&)>;

ValidationResult validate_splits(const TwoViewData& data, std::span<const Fold> folds,
                                 const SplitPredictor& predict, const TrainContext& context) {
  const TrainingSet& set = data.get_task().set;
  const auto predict_held_out = [&](const Fold& fold, const ExampleRefs& left_out,
                                    const TrainContext& fold_context) {
    const Matrix by_label = predict(data.make_split(fold.training, left_out), fold_context);
    Matrix held_out(fold.held_out.size(), data.get_label_count());
    for (size_t row = 0; row < fold.held_out.size(); ++row) {
      const size_t index = set.get_index(fold.held_out[row]);
      for (size_t label = 0; label < data.get_label_count(); ++label) {
        held_out[row][label] = by_label[label][index];
      }
    }
    return held_out;
  };
  return validate_folds(set, folds, predict_held_out, context);
}

}  // namespace

ValidationResult validate_svms(const TwoViewData& data, std::span<const Fold> folds,
                               const SvmSettings& settings, const TrainContext& context) {
  const auto predict = [&](const TwoViewSplit& split, const TrainContext& fold_context) {
    return fit_svms(data, settings, split, fold_context).predict(data);
  };
  ValidationResult validation = validate_splits(data, folds, predict, context);
  validation.regularization = settings.regularization;
  return validation;
}

Candidate prepare_image_only_model(const TwoViewData& data, double regularization,
                                   const ImageWeightFitter& fit, const TrainContext& context) {
  const TrainingTask& task = data.get_task();
  const auto predict = [&](const TwoViewSplit& split, const TrainContext& fold_context) {
    return matmul(fit(split, fold_context), transpose(data.get_image_features()));
  };
  Candidate candidate{
      .settings = data.get_settings(),
      .validation = validate_splits(data, make_standard_folds(task.set, task.options.seed), predict,
                                    context.subrange(0, 0.7))};
  candidate.settings.regularization = regularization;
  const Matrix weights = fit(data.make_full_split(), context.subrange(0.7, 1));
  candidate.fit = [expansion = data.make_expansion(weights),
                   calibration = candidate.validation.calibration](const TrainContext&) {
    return std::make_unique<model::KernelHead>(expansion, calibration);
  };
  return candidate;
}

}  // namespace pga::train
