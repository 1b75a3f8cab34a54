#pragma once

// The weighted-ranking SVM. With x_i a row's normalized features, Y_i its labels,
// s_il = w_l.x_i + b_l its margins and [z] = max(0, z), the solver minimizes
//
//   lambda/2 sum_l (|w_l|^2 + ((b_l + 1) / 0.5)^2)
//   + sum_i (sum_{l in Y_i} 3 c_l [1 - s_il]^2 + sum_{l not in Y_i} [1 + s_il]^2)
//   + rho sum_i sum_{p in Y_i} c_p H(r_ip) / r_ip sum_{n not in Y_i} [1 - s_ip + s_in]
//
// The first hinge loss makes margins comparable between images, which search requires. The second
// is WARP (Weston, Bengio and Usunier 2011): r_ip counts the negative labels that violate the
// margin of p, and H(r) = 1 + 1/2 + ... + 1/r emphasizes the top of the ranking. c_l is
// proportional to count_l^-frequency_weight, with a mean of 1 over all positives. Biases are
// regularized towards -1, so that an image unlike all training rows gets no label.
//
// With a hidden layer, x_i is that layer's output, and its weights and biases have the same
// penalty.

#include <span>
#include <vector>

#include "model/heads/dense_network.h"
#include "spec/train_options.h"
#include "train/solvers/network_solver.h"

namespace pga::train {

inline constexpr double kDefaultWrsvmRegularization = 5;

// The two hinge losses of one row.
class WrsvmLoss {
 public:
  WrsvmLoss(const ExampleRefs& rows, size_t label_count, const TrainOptions& options);

  // The derivative with respect to each margin, with the ranks r held constant.
  void compute_gradient(std::span<const float> margins, std::span<const int> labels,
                        std::span<float> gradient) const;

 private:
  std::vector<float> label_weights_;  // c_l
  std::vector<float> rank_weights_;   // rho H(r) / r
};

// Uses settings.regularization, and ignores options.regularization.
model::DenseNetwork fit_wrsvm(const ExampleRefs& rows, size_t label_count,
                              const SolverSettings& settings, const TrainOptions& options,
                              const TrainContext& context);

}  // namespace pga::train
