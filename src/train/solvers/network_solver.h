#pragma once

// Fits a dense network to any loss on its margins. Minibatch Adam minimizes
//
//   lambda/2 sum_units (|w|^2 + ((b - b0) / 0.5)^2) + sum_rows loss(margins, labels)
//
// where b0 is `bias_prior` in the output layer and 0 in a hidden layer. Apart from the rows
// themselves, memory use does not depend on the row count.

#include <cstdint>
#include <functional>
#include <span>

#include "model/heads/dense_network.h"
#include "train/data/training_set.h"
#include "train/solvers/partial_label_loss.h"
#include "train/train_context.h"

namespace pga::train {

struct SolverSettings {
  double regularization = 0;  // lambda
  bool draft = false;         // Takes fewer steps, for a network that is only used for validation.
};

struct NetworkProblem {
  // Adds to `gradients`. Both matrices are batch rows x labels.
  using BatchGradient = std::function<void(std::span<const Example* const> batch,
                                           const Matrix& margins, Matrix& gradients)>;

  const ExampleRefs& rows;
  size_t label_count = 0;
  size_t hidden_unit_count = 0;
  SolverSettings settings;
  float bias_prior = 0;
  PartialLabelLoss loss;
  uint64_t seed = 0;
  BatchGradient add_batch_gradients;  // Optional: a further loss that couples a batch's rows.
};

model::DenseNetwork fit_with_adam(const NetworkProblem& problem, const TrainContext& context);

}  // namespace pga::train
