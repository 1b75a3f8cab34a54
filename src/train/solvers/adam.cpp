#include "train/solvers/adam.h"

#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/zeros_like.h>

#include <cmath>
#include <utility>

namespace pga::train {

Adam::Adam(at::Tensor weights, const AdamOptions& options)
    : options_(options),
      weights_(std::move(weights)),
      first_moment_(at::zeros_like(weights_)),
      second_moment_(options.is_row_wise ? weights_.new_zeros({weights_.size(0), 1})
                                         : at::zeros_like(weights_)) {}

void Adam::step(const at::Tensor& gradient, double learning_rate, const at::Tensor& step_scales) {
  ++step_count_;
  first_moment_.lerp_(gradient, 1 - options_.beta1);
  if (options_.is_row_wise) {
    update_row_wise(gradient, learning_rate, step_scales);
  } else {
    update_element_wise(gradient, learning_rate, step_scales);
  }
}

void Adam::update_element_wise(const at::Tensor& gradient, double learning_rate,
                               const at::Tensor& step_scales) {
  second_moment_.lerp_(gradient.square_(), 1 - options_.beta2);
  const at::Tensor& divisor = gradient.copy_(second_moment_);
  if (options_.epsilon_root > 0) divisor.add_(options_.epsilon_root);
  divisor.sqrt_();
  if (options_.epsilon > 0) divisor.add_(options_.epsilon);
  if (step_scales.defined()) divisor.div_(step_scales);
  const double step_size = learning_rate * std::sqrt(1 - std::pow(options_.beta2, step_count_)) /
                           (1 - std::pow(options_.beta1, step_count_));
  weights_.addcdiv_(first_moment_, divisor, -step_size);
}

void Adam::update_row_wise(const at::Tensor& gradient, double learning_rate,
                           const at::Tensor& step_scales) {
  second_moment_.lerp_(at::linalg_vector_norm(gradient, 2, 1, /*keepdim=*/true).square_(),
                       1 - options_.beta2);
  const at::Tensor divisors = second_moment_.sqrt().clamp_min_(options_.epsilon);
  const at::Tensor factors =
      step_scales.defined() ? step_scales.div(divisors) : divisors.reciprocal_();
  bias_correction_ = std::lerp(1.0F, bias_correction_, static_cast<float>(options_.beta2));
  const float step_size = static_cast<float>(learning_rate) * std::sqrt(bias_correction_);
  weights_.addcmul_(first_moment_, factors, -step_size);
}

}  // namespace pga::train
