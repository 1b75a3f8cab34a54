#pragma once

// Binds the descriptors of spec/method_registry.h to their implementations. A method validates its
// hyperparameters and fits a head; train_model does the rest. To add a method:
//
//   1. Add a descriptor to kMethodDescriptors.
//   2. In a new file under train/methods/, specialize make_trainer for its name.
//
// A descriptor without a trainer does not link, and a trainer without a descriptor does not
// compile.

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "model/encoders/encoder.h"
#include "model/model.h"
#include "spec/feature_spec.h"
#include "spec/train_options.h"
#include "train/data/patch_sampling.h"
#include "train/data/training_set.h"
#include "train/train_context.h"
#include "train/validation/cross_validation.h"

namespace pga::train {

// `set` and `feature_spec` must outlive every Candidate that is prepared for the task.
struct TrainingTask {
  const TrainingSet& set;
  const FeatureSpec& feature_spec;
  TrainOptions options;
};

// A method's metrics at `top_k` labels per image, on the standard folds.
struct MethodScore {
  MethodId method;
  EvaluationReport report;
};

// A method whose hyperparameters are selected, but whose final head is not yet fitted.
struct Candidate {
  TrainOptions settings;  // The task's options, with the selected values.
  ValidationResult validation;
  std::function<std::unique_ptr<model::Head>(const TrainContext&)> fit;  // On all rows.

  // Set if `validation` does not use make_standard_folds, on which methods are compared.
  std::function<ValidationResult(const TrainContext&)> validate_on_folds;
  std::vector<MethodScore> comparison;  // Best first, if it was selected among several methods.
};

struct TrainingResult {
  model::Model model;
  std::vector<std::string> omitted_labels;  // Those with fewer than min_examples examples.
  std::string notice;                       // A message for the user, or empty.
};

// The implementation of a method. It sets either `prepare` or `train`.
struct Trainer {
  Candidate (*prepare)(const TrainingTask&, const TrainContext&) = nullptr;

  // Optional. Learns an encoder of feature maps, whose codes are the features that `prepare` sees.
  // It may return null, for no encoder.
  std::unique_ptr<model::Encoder> (*train_encoder)(const PatchSampler&, FeatureMapShape,
                                                   const TrainOptions&,
                                                   const TrainContext&) = nullptr;

  // Replaces the standard pipeline, for a method that builds its own training set.
  TrainingResult (*train)(const RowReader&, const FeatureSpec&, const TrainOptions&,
                          const TrainContext&) = nullptr;
};

// Defined only by its specializations, such as `template <> Trainer make_trainer<"svm">()`.
template <MethodId Method>
Trainer make_trainer();

Trainer get_trainer(MethodId method);

// Runs `prepare` of the method that task.options names.
Candidate prepare_candidate(const TrainingTask& task, const TrainContext& context);
// Runs `prepare` of another method on the same task.
Candidate prepare_candidate(MethodId method, TrainingTask task, const TrainContext& context);

}  // namespace pga::train
