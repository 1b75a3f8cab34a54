// One-vs-rest logistic regression. With s_il a row's margins and y_il = 1 or -1, the loss that
// network_solver.h minimizes is
//
//   sum_l log(1 + exp(-5 y_il s_il))

#include "tensor/vector_ops.h"
#include "train/methods/linear/network_method.h"

namespace pga::train {
namespace {

using model::kLogitsPerMargin;

void compute_logistic_gradient(std::span<const float> margins, std::span<const int> labels,
                               std::span<float> gradient) {
  compute_sigmoid(margins, kLogitsPerMargin, kLogitsPerMargin, gradient);
  for (const int label : labels) gradient[label] -= kLogitsPerMargin;
}

model::DenseNetwork fit_logistic(const ExampleRefs& rows, size_t label_count,
                                 const SolverSettings& settings, const TrainOptions& options,
                                 const TrainContext& context) {
  return fit_with_adam(
      make_linear_problem(rows, label_count, settings, options, compute_logistic_gradient),
      context);
}

Candidate prepare_logistic(const TrainingTask& task, const TrainContext& context) {
  return prepare_network_method(task, fit_logistic, /*initial_regularization=*/1, context);
}

}  // namespace

template <>
Trainer make_trainer<"logistic">() {
  return {.prepare = prepare_logistic};
}

}  // namespace pga::train
