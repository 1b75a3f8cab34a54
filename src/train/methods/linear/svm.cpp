// One-vs-rest linear SVM. With s_il a row's margins, y_il = 1 or -1 and [z] = max(0, z), the loss
// that network_solver.h minimizes is
//
//   sum_l [1 - y_il s_il]^2
//
// as in LIBLINEAR, or the same without the square. The plain hinge leaves nearly all margins of a
// rare label close to -1, where their order is uninformative.

#include <algorithm>
#include <cmath>

#include "train/methods/linear/network_method.h"

namespace pga::train {
namespace {

void compute_hinge_gradient(std::span<const float> margins, std::span<const int> labels,
                            std::span<float> gradient) {
#pragma omp simd
  for (size_t label = 0; label < margins.size(); ++label) {
    gradient[label] = margins[label] > -1 ? 1.0F : 0.0F;
  }
  for (const int label : labels) gradient[label] = margins[label] < 1 ? -1.0F : 0.0F;
}

void compute_squared_hinge_gradient(std::span<const float> margins, std::span<const int> labels,
                                    std::span<float> gradient) {
#pragma omp simd
  for (size_t label = 0; label < margins.size(); ++label) {
    gradient[label] = (1 + margins[label]) + std::abs(1 + margins[label]);
  }
  for (const int label : labels) gradient[label] = 2 * std::min(margins[label] - 1, 0.0F);
}

model::DenseNetwork fit_svm(const ExampleRefs& rows, size_t label_count,
                            const SolverSettings& settings, const TrainOptions& options,
                            const TrainContext& context) {
  const auto gradient =
      options.linear.squared ? compute_squared_hinge_gradient : compute_hinge_gradient;
  return fit_with_adam(make_linear_problem(rows, label_count, settings, options, gradient),
                       context);
}

Candidate prepare_svm(const TrainingTask& task, const TrainContext& context) {
  return prepare_network_method(task, fit_svm, /*initial_regularization=*/1, context);
}

}  // namespace

template <>
Trainer make_trainer<"svm">() {
  return {.prepare = prepare_svm};
}

}  // namespace pga::train
