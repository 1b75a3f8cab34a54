#pragma once

#include <ATen/core/Tensor.h>

namespace pga::train {

struct AdamOptions {
  double beta1 = 0.9;
  double beta2 = 0.99;
  // The update is divided by sqrt(second moment + epsilon_root) + epsilon.
  double epsilon = 1e-8;
  double epsilon_root = 0;
  // Keeps one second moment per row of a matrix, that of the row's gradient norm, which halves the
  // memory traffic. The divisor is then max(sqrt(second moment), epsilon), and only the second
  // moment is bias-corrected, so the first steps are shorter.
  bool is_row_wise = false;
};

// The Adam optimizer (Kingma and Ba 2015) for one tensor, on that tensor's device.
class Adam {
 public:
  // step() updates `weights` in place.
  Adam(at::Tensor weights, const AdamOptions& options);

  // Overwrites `gradient`, which serves as scratch memory. If `step_scales` is defined, it is
  // broadcast over the weights and multiplies their updates.
  void step(const at::Tensor& gradient, double learning_rate, const at::Tensor& step_scales = {});

 private:
  void update_element_wise(const at::Tensor& gradient, double learning_rate,
                           const at::Tensor& step_scales);
  void update_row_wise(const at::Tensor& gradient, double learning_rate,
                       const at::Tensor& step_scales);

  AdamOptions options_;
  at::Tensor weights_;
  at::Tensor first_moment_;
  at::Tensor second_moment_;
  int step_count_ = 0;
  float bias_correction_ = 0;  // 1 - beta2^step_count, for the row-wise update.
};

}  // namespace pga::train
