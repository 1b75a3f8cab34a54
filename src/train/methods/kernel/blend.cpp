#include "train/methods/kernel/blend.h"

#include <unordered_map>

#include "model/heads/blend_head.h"

namespace pga::train {
namespace {

constexpr float kLinearWeight = 1.0F / 3;

// Uses the held-out rows of `linear`, which are a subset of those of `kernel`.
ValidationResult validate_blend(const TrainingTask& task, const ValidationResult& kernel,
                                const ValidationResult& linear, const TrainContext& context) {
  std::unordered_map<const Example*, size_t> kernel_indices;
  for (const Example* row : kernel.rows) kernel_indices.emplace(row, kernel_indices.size());
  OutOfFoldMargins out_of_fold{
      linear.rows, linear.probabilities,
      find_labels_in_all_folds(task.set, make_standard_folds(task.set, task.options.seed))};
  for (size_t row = 0; row < linear.rows.size(); ++row) {
    model::blend_margins(kernel.probabilities[kernel_indices.at(linear.rows[row])],
                         out_of_fold.margins[row], kLinearWeight);
  }
  return validate_margins(task.set, std::move(out_of_fold), context);
}

Candidate prepare_blend(const TrainingTask& task, const TrainContext& context) {
  Candidate kernel = prepare_candidate("kernel", task, context.subrange(0, 0.6));
  Candidate linear = prepare_candidate("wrsvm", task, context.subrange(0.6, 0.95));
  return blend_candidates(task, std::move(kernel), std::move(linear), context.subrange(0.95, 1));
}

}  // namespace

Candidate blend_candidates(const TrainingTask& task, Candidate kernel, Candidate linear,
                           const TrainContext& context) {
  Candidate blend{
      .settings = std::move(kernel.settings),
      .validation = validate_blend(task, kernel.validation, linear.validation, context)};
  blend.settings.method = MethodId("blend");
  blend.fit = [fit_kernel = std::move(kernel.fit), fit_linear = std::move(linear.fit),
               calibration = blend.validation.calibration](const TrainContext& fit_context) {
    std::unique_ptr<model::Head> kernel_head = fit_kernel(fit_context.subrange(0, 0.1));
    return std::make_unique<model::BlendHead>(std::move(kernel_head),
                                              fit_linear(fit_context.subrange(0.1, 1)),
                                              kLinearWeight, calibration);
  };
  if (kernel.validate_on_folds) {
    blend.validate_on_folds =
        [task, validate_kernel = std::move(kernel.validate_on_folds),
         linear_validation = std::move(linear.validation)](const TrainContext& folds_context) {
          return validate_blend(task, validate_kernel(folds_context.subrange(0, 0.8)),
                                linear_validation, folds_context.subrange(0.8, 1));
        };
  }
  return blend;
}

template <>
Trainer make_trainer<"blend">() {
  return {.prepare = prepare_blend};
}

}  // namespace pga::train
