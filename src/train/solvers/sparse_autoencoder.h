#pragma once

// One hidden layer h = f(x W^T + b) and a linear decoder, which minimize
//
//   mean_x |(h * dropout mask) V + c - x|^2 / 2 + decay/2 (|W|^2 + |V|^2) + sum_units S(mean_x h)
//
// For the sigmoid, the sparsity penalty S(a) is a multiple of the Kullback-Leibler divergence of a
// from a small target. For ReLU, whose output is unbounded, it is a multiple of a.
//
// Call these functions within for_each_block or run_single_threaded.

#include <ATen/core/Tensor.h>

#include <array>
#include <cstdint>

#include "train/train_context.h"

namespace pga::train {

inline constexpr double kAutoencoderDecay = 0.003;
inline constexpr double kTargetActivation = 0.035;
inline constexpr double kDivergenceWeight = 5;
inline constexpr double kActivationWeight = 0.3;

// W, b, V and c. W and V are units x inputs.
using AutoencoderWeights = std::array<at::Tensor, 4>;

struct AutoencoderSettings {
  int64_t unit_count = 0;
  bool is_relu = true;
  double dropout = 0;
  uint64_t seed = 0;
};

// `batch` is rows x inputs. `dropout_mask` is rows x units, or undefined for no dropout.
AutoencoderWeights compute_autoencoder_gradients(const AutoencoderWeights& weights,
                                                 const at::Tensor& batch,
                                                 const at::Tensor& dropout_mask, bool is_relu);

// Runs minibatch Adam on `inputs` (rows x inputs), whose rows must be in random order.
AutoencoderWeights fit_autoencoder(const at::Tensor& inputs, const AutoencoderSettings& settings,
                                   const TrainContext& context);

// The symmetric Z for which `centered_inputs` Z has unit variance in every direction whose variance
// is far above `variance_floor`.
at::Tensor compute_zca_whitening(const at::Tensor& centered_inputs, double variance_floor);

}  // namespace pga::train
