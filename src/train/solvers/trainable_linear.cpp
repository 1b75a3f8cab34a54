#include "train/solvers/trainable_linear.h"

#include <ATen/ops/linalg_vector_norm.h>

#include <algorithm>

namespace pga::train {
namespace {

constexpr AdamOptions kLinearAdamOptions{.beta1 = 0.8F, .beta2 = 0.95F, .is_row_wise = true};

Matrix append_bias_column(const model::LinearLayer& layer, float bias_prior) {
  Matrix augmented(layer.weights.get_row_count(), layer.weights.get_column_count() + 1);
  for (size_t unit = 0; unit < augmented.get_row_count(); ++unit) {
    std::ranges::copy(layer.weights[unit], augmented[unit].begin());
    augmented[unit].back() = (layer.biases[unit] - bias_prior) / kBiasInput;
  }
  return augmented;
}

}  // namespace

TrainableLinear::TrainableLinear(ComputeDevice device, const model::LinearLayer& initial_layer,
                                 float bias_prior, const BatchTensors& batch)
    : device_(device),
      bias_prior_(bias_prior),
      batch_(batch),
      weights_(device.mirror_matrix(append_bias_column(initial_layer, bias_prior))) {
  const int64_t input_count = weights_.tensor.size(1);
  for (const auto [first, count] : device.split_into_blocks(weights_.tensor.size(0))) {
    const at::Tensor weights = weights_.tensor.narrow(0, first, count);
    UnitBlock block{.range = {first, count},
                    .weights = weights,
                    .outputs = batch.outputs.narrow(1, first, count),
                    .output_gradients = batch.output_gradients.narrow(1, first, count),
                    .weight_gradients = device.allocate_zeros(count, input_count),
                    .optimizer = Adam(weights, kLinearAdamOptions)};
    block.compute_outputs = device.prepare_matmul(batch.inputs, weights.t(), block.outputs);
    block.compute_weight_gradients =
        device.prepare_matmul(block.output_gradients.t(), batch.inputs, block.weight_gradients);
    blocks_.push_back(std::move(block));
  }
}

void TrainableLinear::connect_to(const TrainableLinear& next) {
  for (UnitBlock& block : blocks_) {
    block.compute_output_gradients =
        device_.prepare_matmul(next.batch_.output_gradients,
                               next.weights_.tensor.narrow(1, block.range.first, block.range.count),
                               block.output_gradients);
  }
}

void TrainableLinear::forward() const {
  for_each_block(blocks_.size(), [&](size_t index) {
    const UnitBlock& block = blocks_[index];
    block.compute_outputs();
    block.outputs.add_(bias_prior_);
    if (block.is_hidden()) block.outputs.relu_();
  });
}

void TrainableLinear::step(float decay_per_row, float learning_rate) {
  const float weight_decay = decay_per_row * static_cast<float>(batch_.inputs.size(0));
  for_each_block(blocks_.size(), [&](size_t index) {
    UnitBlock& block = blocks_[index];
    if (block.is_hidden()) {
      block.compute_output_gradients();
      block.output_gradients.mul_(block.outputs.sign());
    }
    block.compute_weight_gradients();
    block.weight_gradients.add_(block.weights, weight_decay);
    // Frequent labels converge to weights of a large norm, and therefore need large steps.
    const at::Tensor step_scales =
        at::linalg_vector_norm(block.weights.slice(1, 0, -1), 2, 1, /*keepdim=*/true).add_(1);
    block.optimizer.step(block.weight_gradients, learning_rate, step_scales);
  });
}

model::LinearLayer TrainableLinear::finish() && {
  blocks_.clear();
  weights_.download();
  const Matrix& augmented = weights_.host;
  const size_t input_count = augmented.get_column_count() - 1;
  model::LinearLayer layer{Matrix(augmented.get_row_count(), input_count)};
  for (size_t unit = 0; unit < augmented.get_row_count(); ++unit) {
    std::ranges::copy(augmented[unit].first(input_count), layer.weights[unit].begin());
    layer.biases.push_back(bias_prior_ + kBiasInput * augmented[unit].back());
  }
  return layer;
}

}  // namespace pga::train
