#include "train/solvers/sparse_autoencoder.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/linalg_eigh.h>
#include <ATen/ops/sigmoid_backward.h>
#include <ATen/ops/threshold_backward.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "model/encoders/convolutional_encoder.h"
#include "tensor/compute_device.h"
#include "train/solvers/adam.h"

namespace pga::train {
namespace {

constexpr int64_t kAutoencoderBatchSize = 256;
constexpr int64_t kAutoencoderEpochs = 4;
constexpr double kAutoencoderLearningRate = 0.01;
constexpr AdamOptions kAutoencoderAdamOptions{.epsilon = 0, .epsilon_root = 1e-16};

// Glorot uniform initialization.
at::Tensor initialize_weights(int64_t unit_count, int64_t input_count, std::mt19937_64& random) {
  const at::Tensor weights = at::empty({unit_count, input_count});
  const float bound = std::sqrt(6 / static_cast<float>(unit_count + input_count));
  std::uniform_real_distribution<float> uniform(-bound, bound);
  std::generate_n(weights.data_ptr<float>(), weights.numel(), [&] { return uniform(random); });
  return weights;
}

// Inverted dropout: the kept units are scaled up, so the weights need no rescaling for inference.
at::Tensor sample_dropout_mask(int64_t row_count, const AutoencoderSettings& settings,
                               std::mt19937_64& random) {
  const int64_t size = row_count * settings.unit_count;
  // Each 64-bit draw yields four 16-bit samples.
  const at::Tensor draws = at::empty({(size + 3) / 4}, at::kLong);
  std::generate_n(draws.data_ptr<int64_t>(), draws.numel(),
                  [&] { return static_cast<int64_t>(random()); });
  const at::Tensor mask = draws.view(at::kShort).narrow(0, 0, size).to(at::kFloat);
  return mask.ge_(std::lerp(INT16_MIN, INT16_MAX, settings.dropout))
      .mul_(1 / (1 - settings.dropout))
      .view({row_count, -1});
}

// The derivative of the divergence penalty with respect to each unit's mean activation.
at::Tensor compute_divergence_gradient(const at::Tensor& hidden) {
  const at::Tensor means = hidden.mean(0).clamp_(1e-6, 1 - 1e-6);
  return means.sub(kTargetActivation).div_(means.sub(means.square())).mul_(kDivergenceWeight);
}

}  // namespace

AutoencoderWeights compute_autoencoder_gradients(const AutoencoderWeights& weights,
                                                 const at::Tensor& batch,
                                                 const at::Tensor& dropout_mask, bool is_relu) {
  const auto& [encoder, encoder_biases, decoder, decoder_biases] = weights;
  const double row_weight = 1 / static_cast<double>(batch.size(0));
  const at::Tensor hidden = model::compute_activations(batch, encoder, encoder_biases, is_relu);
  const at::Tensor masked = dropout_mask.defined() ? hidden.mul(dropout_mask) : hidden;
  const at::Tensor output_gradient =
      run_onednn_matmul(masked, decoder).add_(decoder_biases).sub_(batch).mul_(row_weight);

  const at::Tensor hidden_gradient = run_onednn_matmul(output_gradient, decoder.t());
  if (dropout_mask.defined()) hidden_gradient.mul_(dropout_mask);
  const at::Tensor preactivation_gradient =
      is_relu
          ? at::threshold_backward(hidden_gradient.add_(kActivationWeight * row_weight), hidden, 0)
          : at::sigmoid_backward(
                hidden_gradient.add_(compute_divergence_gradient(hidden), row_weight), hidden);
  return {run_onednn_matmul(preactivation_gradient.t(), batch).add_(encoder, kAutoencoderDecay),
          preactivation_gradient.sum(0),
          run_onednn_matmul(masked.t(), output_gradient).add_(decoder, kAutoencoderDecay),
          output_gradient.sum(0)};
}

AutoencoderWeights fit_autoencoder(const at::Tensor& inputs, const AutoencoderSettings& settings,
                                   const TrainContext& context) {
  std::mt19937_64 random(settings.seed);
  const at::Tensor initial = initialize_weights(settings.unit_count, inputs.size(1), random);
  // Units start at the target activation, and the decoder starts as the encoder's transpose.
  const double initial_bias = settings.is_relu ? 0 : std::log(kTargetActivation);
  AutoencoderWeights weights{initial, at::zeros({settings.unit_count}).add_(initial_bias),
                             initial.clone(), at::zeros({inputs.size(1)})};
  std::vector<Adam> optimizers;
  optimizers.reserve(weights.size());
  for (const at::Tensor& tensor : weights) optimizers.emplace_back(tensor, kAutoencoderAdamOptions);

  const std::vector<at::Tensor> batches = inputs.split(kAutoencoderBatchSize);
  const int64_t step_count = kAutoencoderEpochs * std::ssize(batches);
  for (int64_t step = 0; step < step_count; ++step) {
    const double progress = static_cast<double>(step) / static_cast<double>(step_count);
    context.report_progress(progress);
    const at::Tensor& batch = batches[step % batches.size()];
    const at::Tensor dropout_mask =
        settings.dropout > 0 ? sample_dropout_mask(batch.size(0), settings, random) : at::Tensor();
    const AutoencoderWeights gradients =
        compute_autoencoder_gradients(weights, batch, dropout_mask, settings.is_relu);
    for (size_t i = 0; i < optimizers.size(); ++i) {
      optimizers[i].step(gradients[i], kAutoencoderLearningRate * (1 - progress));
    }
  }
  return weights;
}

at::Tensor compute_zca_whitening(const at::Tensor& centered_inputs, double variance_floor) {
  const at::Tensor covariance =
      run_onednn_matmul(centered_inputs.t(), centered_inputs).div_(centered_inputs.size(0));
  const auto [variances, eigenvectors] = at::linalg_eigh(covariance.to(at::kDouble));
  return eigenvectors.mul(variances.add(variance_floor).rsqrt_())
      .mm(eigenvectors.t())
      .to(at::kFloat)
      .contiguous();
}

}  // namespace pga::train
