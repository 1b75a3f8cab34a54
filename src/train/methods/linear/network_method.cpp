#include "train/methods/linear/network_method.h"

#include "model/heads/dense_head.h"

namespace pga::train {

NetworkProblem make_linear_problem(const ExampleRefs& rows, size_t label_count,
                                   const SolverSettings& settings, const TrainOptions& options,
                                   RowGradient gradient) {
  return {.rows = rows,
          .label_count = label_count,
          .settings = settings,
          .bias_prior = -1,
          .loss = {std::move(gradient), rows, options},
          .seed = static_cast<uint64_t>(options.seed)};
}

Candidate prepare_network_method(const TrainingTask& task, NetworkFitter fit,
                                 double initial_regularization, const TrainContext& context) {
  const size_t label_count = task.set.vocabulary.size();
  const MarginFitter fit_draft = [&](const ExampleRefs& rows, double regularization,
                                     const TrainContext& fold_context) {
    const SolverSettings settings{regularization, /*draft=*/true};
    return std::bind_front(&model::DenseNetwork::compute_margins,
                           fit(rows, label_count, settings, task.options, fold_context));
  };
  const RegularizationSearch search{task.options.regularization, initial_regularization};
  Candidate candidate{
      .settings = task.options,
      .validation = cross_validate(task.set, fit_draft, search, task.options.seed, context)};
  const SolverSettings settings{candidate.validation.regularization, /*draft=*/false};
  candidate.settings.regularization = settings.regularization;
  candidate.fit = [=, calibration =
                          candidate.validation.calibration](const TrainContext& fit_context) {
    return std::make_unique<model::DenseHead>(
        fit(get_example_refs(task.set), label_count, settings, task.options, fit_context),
        calibration);
  };
  return candidate;
}

}  // namespace pga::train
