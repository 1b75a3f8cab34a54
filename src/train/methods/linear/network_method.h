#pragma once

// Shared by the methods that fit a dense network by gradient descent, and differ only in their
// loss.

#include "train/solvers/network_solver.h"
#include "train/trainer.h"

namespace pga::train {

// A problem without a hidden layer, whose biases are regularized towards the margin -1.
NetworkProblem make_linear_problem(const ExampleRefs& rows, size_t label_count,
                                   const SolverSettings& settings, const TrainOptions& options,
                                   RowGradient gradient);

using NetworkFitter = model::DenseNetwork (*)(const ExampleRefs& rows, size_t label_count,
                                              const SolverSettings& settings,
                                              const TrainOptions& options,
                                              const TrainContext& context);

// Selects the regularization by cross-validation. The head is a DenseHead.
Candidate prepare_network_method(const TrainingTask& task, NetworkFitter fit,
                                 double initial_regularization, const TrainContext& context);

}  // namespace pga::train
