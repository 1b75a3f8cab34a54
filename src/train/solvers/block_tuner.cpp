#include "train/solvers/block_tuner.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/linear.h>
#include <c10/core/InferenceMode.h>

#include <algorithm>

#include "nn/layer_fields.h"
#include "nn/shape_inference.h"
#include "nn/torch_executor.h"
#include "tensor/compute_device.h"
#include "tensor/torch_interop.h"

namespace pga::train {
namespace {

constexpr size_t kTuningBatchSize = 32;
// Enough work to amortize writing a gradient for all weights.
constexpr size_t kPixelsPerMicrobatch = 400;
constexpr size_t kMinMicrobatchSize = 4;
constexpr double kTuningLearningRate = 0.003;
constexpr double kTuningWarmUpSteps = 10;

model::LayerSequence copy_layers_to(c10::Device device, model::LayerSequence layers) {
  for (nn::Layer& layer : layers) layer = copy_layer(layer, at::TensorOptions(device));
  return layers;
}

// Per output channel for convolution weights, and over the whole tensor otherwise.
at::Tensor compute_root_mean_square(const at::Tensor& weights) {
  const at::Tensor squares = weights.square();
  return (weights.dim() == 4 ? squares.mean({1, 2, 3}, true) : squares.mean()).sqrt();
}

std::span<float> get_tensor_row(const at::Tensor& matrix, size_t row) {
  const size_t column_count = matrix.size(1);
  return {matrix.data_ptr<float>() + row * column_count, column_count};
}

// Calls body(batch) for batches of nearly equal size.
void for_each_tuning_batch(const ExampleRefs& rows, const TrainContext& context, const auto& body) {
  const size_t batch_count = (rows.size() + kTuningBatchSize - 1) / kTuningBatchSize;
  for (size_t batch = 0; batch < batch_count; ++batch) {
    context.report_progress(static_cast<double>(batch) / static_cast<double>(batch_count));
    const size_t first = batch * rows.size() / batch_count;
    body(std::span(rows).subspan(first, (batch + 1) * rows.size() / batch_count - first));
  }
}

}  // namespace

BlockTuner::BlockTuner(const model::LayerSequence& initial_layers, FeatureMapShape input_shape,
                       TorchDevice device)
    : layers_(copy_layers_to(device.value_or(at::kCPU), initial_layers)),
      input_shape_(input_shape),
      device_(device) {
  for (nn::Layer& layer : layers_) {
    for_each_tensor(layer, [&](const at::Tensor& weights) {
      parameters_.push_back({Adam(weights, {}), compute_root_mean_square(weights)});
    });
  }
}

model::LayerSequence BlockTuner::copy_layers() const {
  return copy_layers_to(at::kCPU, layers_);
}

std::vector<BlockTuner::Batch> BlockTuner::split_into_microbatches(Batch batch) const {
  if (device_) return {batch};
  const size_t size =
      std::max<size_t>(kPixelsPerMicrobatch / input_shape_.get_pixel_count(), kMinMicrobatchSize);
  std::vector<Batch> microbatches;
  for (size_t first = 0; first < batch.size(); first += size) {
    microbatches.push_back(batch.subspan(first, std::min(size, batch.size() - first)));
  }
  return microbatches;
}

at::Tensor BlockTuner::unpack_feature_maps(Batch batch) const {
  const at::Tensor feature_maps = at::empty({std::ssize(batch), input_shape_.size()});
  for (size_t row = 0; row < batch.size(); ++row) {
    batch[row]->features.unpack(get_tensor_row(feature_maps, row));
  }
  return feature_maps.to(device_.value_or(at::kCPU));
}

Matrix BlockTuner::encode_rows(const ExampleRefs& rows, const TrainContext& context) const {
  Matrix codes(rows.size(), infer_output_shape(layers_, input_shape_).size());
  for_each_tuning_batch(rows, context, [&](Batch batch) {
    const std::vector<Batch> microbatches = split_into_microbatches(batch);
    for_each_block(microbatches.size(), [&](size_t index) {
      const Batch microbatch = microbatches[index];
      const at::Tensor output =
          model::run_layer_sequence(layers_, input_shape_, unpack_feature_maps(microbatch)).cpu();
      std::ranges::copy(get_tensor_values(output), codes[microbatch.data() - rows.data()].data());
    });
  });
  return codes;
}

BlockTuner::Gradients BlockTuner::compute_gradients(Batch batch, const model::DenseNetwork& head,
                                                    const PartialLabelLoss& loss) const {
  const c10::InferenceMode with_autograd(false);
  model::LayerSequence layers = layers_;
  std::vector<at::Tensor> leaves;  // They share the weights' storage, but not their gradients.
  for (nn::Layer& layer : layers) {
    for_each_tensor(layer, [&](at::Tensor& weights) {
      weights = leaves.emplace_back(weights.detach().requires_grad_());
    });
  }
  const c10::Device device = device_.value_or(at::kCPU);
  const model::LinearLayer& linear = head.layers.front();
  const at::Tensor centered =
      model::run_layer_sequence(layers, input_shape_, unpack_feature_maps(batch))
          .sub(copy_to_device(device, head.center));
  const at::Tensor margins =
      at::linear(centered.div(centered.norm(2, 1, true).clamp_min(1e-6)),
                 copy_to_device(device, linear.weights.get_values()).view({-1, centered.size(1)}),
                 copy_to_device(device, linear.biases))
          .cpu();
  const at::Tensor margin_gradients = at::empty(margins.sizes());
  for (size_t row = 0; row < batch.size(); ++row) {
    loss.compute_gradient(get_tensor_row(margins, row), *batch[row],
                          get_tensor_row(margin_gradients, row));
  }
  margins.backward(margin_gradients);
  Gradients gradients;
  gradients.reserve(leaves.size());
  for (const at::Tensor& leaf : leaves) gradients.push_back(leaf.grad());
  return gradients;
}

void BlockTuner::apply_gradients(const std::vector<Gradients>& microbatch_gradients) {
  ++step_count_;
  const double learning_rate =
      kTuningLearningRate * std::min(step_count_ / kTuningWarmUpSteps, 1.0);
  for_each_block(parameters_.size(), [&](size_t index) {
    const at::Tensor& gradient = microbatch_gradients.front()[index];
    for (const Gradients& gradients : std::span(microbatch_gradients).subspan(1)) {
      gradient.add_(gradients[index]);
    }
    parameters_[index].optimizer.step(gradient, learning_rate, parameters_[index].step_scales);
  });
}

void BlockTuner::run_epoch(ExampleRefs rows, const model::DenseNetwork& head,
                           const PartialLabelLoss& loss, std::mt19937_64& random,
                           const TrainContext& context) {
  std::ranges::shuffle(rows, random);
  for_each_tuning_batch(rows, context, [&](Batch batch) {
    const std::vector<Batch> microbatches = split_into_microbatches(batch);
    std::vector<Gradients> gradients(microbatches.size());
    for_each_block(microbatches.size(), [&](size_t index) {
      gradients[index] = compute_gradients(microbatches[index], head, loss);
    });
    apply_gradients(gradients);
  });
}

}  // namespace pga::train
