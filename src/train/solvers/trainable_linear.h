#pragma once

#include <vector>

#include "model/heads/dense_network.h"
#include "tensor/compute_device.h"
#include "train/solvers/adam.h"

namespace pga::train {

// A bias is the weight of an extra, last input that always has this value.
inline constexpr float kBiasInput = 0.5F;

// A linear layer and its optimizer. Row-wise Adam normalizes each output unit's gradient, so rare
// and frequent labels converge at the same rate.
class TrainableLinear {
 public:
  // The device tensors that the layer reads and writes, with one row per example of the minibatch.
  struct BatchTensors {
    at::Tensor inputs;
    at::Tensor outputs;
    at::Tensor output_gradients;
  };

  // Weight decay pulls the biases towards `bias_prior`.
  TrainableLinear(ComputeDevice device, const model::LinearLayer& initial_layer, float bias_prior,
                  const BatchTensors& batch);

  // Makes this a hidden layer: its outputs pass through ReLU and are the inputs of `next`. Call
  // this layer's step() before that of `next`, whose weights it reads.
  void connect_to(const TrainableLinear& next);

  void forward() const;

  // Computes the gradients and updates the weights. `decay_per_row` is lambda divided by the number
  // of training rows.
  void step(float decay_per_row, float learning_rate);

  model::LinearLayer finish() &&;

 private:
  // The slice of every tensor that belongs to a range of output units.
  struct UnitBlock {
    ComputeDevice::UnitRange range;
    at::Tensor weights;
    at::Tensor outputs;
    at::Tensor output_gradients;
    at::Tensor weight_gradients;
    Adam optimizer;
    PreparedMatmul compute_outputs;
    PreparedMatmul compute_weight_gradients;
    PreparedMatmul compute_output_gradients;  // Null in the output layer, where the loss does it.

    bool is_hidden() const { return compute_output_gradients != nullptr; }
  };

  ComputeDevice device_;
  float bias_prior_;
  BatchTensors batch_;
  MirroredMatrix weights_;  // The last column is (bias - bias_prior_) / kBiasInput.
  std::vector<UnitBlock> blocks_;
};

}  // namespace pga::train
