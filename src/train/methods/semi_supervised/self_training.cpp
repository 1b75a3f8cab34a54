// Self-training with hard pseudo-labels. A teacher SVM labels the unlabelled rows by the sign of
// its calibrated logit, and a student SVM on images trains on all rows. The teacher of
// self_training (SVM+SVM) reads images only, and that of mkl_svm (MKL+SVM) reads images and words.

#include "model/heads/kernel_head.h"
#include "train/methods/semi_supervised/two_view_method.h"

namespace pga::train {
namespace {

// Converts the columns `indices` of `predictions` (labels x rows) to probabilities.
void calibrate_columns(const model::Calibration& calibration, const RowIndices& indices,
                       Matrix& predictions) {
  std::vector<float> column(predictions.get_row_count());
  for (const size_t index : indices) {
    for (size_t label = 0; label < column.size(); ++label) {
      column[label] = model::estimate_to_margin(predictions[label][index]);
    }
    calibration.apply(column);
    for (size_t label = 0; label < column.size(); ++label) {
      predictions[label][index] = column[label];
    }
  }
}

template <SvmInputs TeacherInputs>
Candidate prepare_self_training(const TrainingTask& task, const TrainContext& context) {
  constexpr float kPseudoLabelThreshold = 0.5F;
  const TwoViewData data(task, context.subrange(0, 0.2));
  const double regularization = task.options.regularization.value_or(kDefaultSvmRegularization);
  const SvmSettings teacher{TeacherInputs, regularization};
  const SvmSettings student{SvmInputs::kImage, regularization};
  // With few examples of a label, an uncalibrated SVM is negative on nearly every other row.
  const std::vector<Fold> folds = make_standard_folds(task.set, task.options.seed);
  const model::Calibration calibration =
      validate_svms(data, folds, teacher, context.subrange(0.2, 0.3)).calibration;

  const auto fit = [&](const TwoViewSplit& split, const TrainContext& fit_context) {
    Matrix predictions = fit_svms(data, teacher, split, fit_context.subrange(0, 0.2)).predict(data);
    calibrate_columns(calibration, split.unlabelled, predictions);
    const auto get_samples = [&](size_t label) {
      SvmSamples samples = get_labelled_samples(data, split.labelled, label);
      for (const size_t index : split.unlabelled) {
        samples.push_back({index, predictions[label][index] > kPseudoLabelThreshold});
      }
      return samples;
    };
    return fit_svms(data, student, get_samples, fit_context.subrange(0.2, 1)).image_weights;
  };
  return prepare_image_only_model(data, regularization, fit, context.subrange(0.3, 1));
}

}  // namespace

template <>
Trainer make_trainer<"self_training">() {
  return {.prepare = prepare_self_training<SvmInputs::kImage>};
}

template <>
Trainer make_trainer<"mkl_svm">() {
  return {.prepare = prepare_self_training<SvmInputs::kBoth>};
}

}  // namespace pga::train
