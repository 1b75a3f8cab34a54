#include "train/solvers/network_solver.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <random>

#include "tensor/vector_ops.h"
#include "train/data/normalization.h"
#include "train/solvers/trainable_linear.h"

namespace pga::train {
namespace {

constexpr size_t kMaxBatchSize = 256;
constexpr size_t kRowsPerBlock = 32;
constexpr double kWarmUpSteps = 5;
constexpr double kMinSteps = 200;
constexpr double kStepsPerSqrtBatchCount = 64;
// With fewer epochs, rare labels need a lower learning rate than frequent ones can converge with.
constexpr double kMinEpochs = 4;
constexpr double kDraftStepFactor = 0.625;
// The final fit runs longer, so that it depends less on the order of its batches.
constexpr double kFinalStepFactor = 2;
constexpr double kBaseLearningRate = 0.3;
constexpr float kHiddenLearningRateFactor = 0.2F;

// A large table has more redundant rows, and therefore needs fewer epochs.
size_t compute_step_count(size_t row_count, bool is_draft) {
  const double batch_count = static_cast<double>(row_count) / kMaxBatchSize;
  const double base_steps = std::max(kMinSteps, kStepsPerSqrtBatchCount * std::sqrt(batch_count));
  const double steps =
      std::max(is_draft ? base_steps : kFinalStepFactor * base_steps, kMinEpochs * batch_count);
  return static_cast<size_t>(is_draft ? kDraftStepFactor * steps : steps);
}

// A short linear warm-up, then a quadratic decay to 0. The many small steps at the end average out
// the minibatch noise.
float compute_learning_rate(size_t step, size_t step_count) {
  const auto elapsed = static_cast<double>(step);
  const auto total = static_cast<double>(step_count);
  return static_cast<float>(
      kBaseLearningRate * std::pow(kMinSteps / total, 2.0 / 3) *
      std::min((elapsed + 1) / kWarmUpSteps, std::pow(1 - elapsed / total, 2)));
}

// The largest batch size that leaves few rows unused in an epoch.
size_t compute_batch_size(size_t row_count) {
  return row_count / ((row_count + kMaxBatchSize - 1) / kMaxBatchSize);
}

// He initialization (He et al. 2015) keeps the norm of a hidden layer's output near that of its
// input.
std::vector<model::LinearLayer> initialize_layers(const NetworkProblem& problem,
                                                  std::mt19937_64& random) {
  std::vector<model::LinearLayer> layers;
  size_t input_count = problem.rows.front()->features.size();
  if (const size_t unit_count = problem.hidden_unit_count; unit_count > 0) {
    layers.push_back({Matrix(unit_count, input_count), std::vector<float>(unit_count)});
    std::normal_distribution<float> normal(0, std::sqrt(2 / static_cast<float>(unit_count)));
    for (float& weight : layers.back().weights.get_values()) weight = normal(random);
    input_count = unit_count;
  }
  layers.push_back({Matrix(problem.label_count, input_count),
                    std::vector(problem.label_count, problem.bias_prior)});
  return layers;
}

// batch_size x (input_count + 1), with kBiasInput in the last column.
Matrix allocate_layer_inputs(size_t batch_size, size_t input_count) {
  Matrix inputs(batch_size, input_count + 1);
  for (size_t row = 0; row < batch_size; ++row) inputs[row].back() = kBiasInput;
  return inputs;
}

void for_each_row(size_t row_count, const std::function<void(size_t)>& body) {
  for_each_block((row_count + kRowsPerBlock - 1) / kRowsPerBlock, [&](size_t block) {
    const size_t end = std::min(row_count, (block + 1) * kRowsPerBlock);
    for (size_t row = block * kRowsPerBlock; row < end; ++row) body(row);
  });
}

// Yields minibatches, and reshuffles the rows for every epoch.
class BatchSampler {
 public:
  BatchSampler(ExampleRefs rows, size_t batch_size)
      : rows_(std::move(rows)), batch_size_(batch_size) {}

  std::span<const Example* const> sample_batch(std::mt19937_64& random) {
    if (remaining_count_ < batch_size_) {
      std::ranges::shuffle(rows_, random);
      remaining_count_ = rows_.size();
    }
    remaining_count_ -= batch_size_;
    return std::span(rows_).subspan(remaining_count_, batch_size_);
  }

 private:
  ExampleRefs rows_;
  size_t batch_size_;
  size_t remaining_count_ = 0;
};

// The layers and the activation buffers of one minibatch. The host unpacks the features and
// differentiates the loss, and the compute device does the rest.
class TrainableNetwork {
 public:
  TrainableNetwork(const NetworkProblem& problem, TorchDevice device, std::vector<float> center,
                   std::span<const model::LinearLayer> initial_layers, size_t batch_size)
      : problem_(problem),
        device_(device),
        network_{.center = std::move(center)},
        features_(device_.mirror_matrix(allocate_layer_inputs(batch_size, network_.center.size()))),
        margins_(device_.mirror_matrix(Matrix(batch_size, problem.label_count))),
        gradients_(device_.mirror_matrix(Matrix(batch_size, problem.label_count))),
        hidden_outputs_(
            device_.mirror_matrix(allocate_layer_inputs(batch_size, problem.hidden_unit_count))),
        output_layer_(device_, initial_layers.back(), problem.bias_prior,
                      {(problem.hidden_unit_count > 0 ? hidden_outputs_ : features_).tensor,
                       margins_.tensor, gradients_.tensor}) {
    if (problem.hidden_unit_count == 0) return;
    const at::Tensor& outputs = hidden_outputs_.tensor;
    hidden_layer_.emplace(
        device_, initial_layers.front(), 0,
        TrainableLinear::BatchTensors{features_.tensor, outputs,
                                      device_.allocate_zeros(outputs.size(0), outputs.size(1))});
    hidden_layer_->connect_to(output_layer_);
  }

  void step(std::span<const Example* const> batch, float learning_rate) {
    // Rows are in random order, and without prefetching their cache misses take 10% of the time.
    for (const Example* row : batch) __builtin_prefetch(row);
    for_each_row(batch.size(), [&](size_t row) {
      if (row + 2 < batch.size()) batch[row + 2]->features.prefetch();
      __builtin_prefetch(batch[row]->labels.data());
      const std::span features = features_.host[row].first(network_.center.size());
      batch[row]->features.unpack(features);
      center_and_normalize(features, network_.center);
    });
    features_.upload();
    if (hidden_layer_) hidden_layer_->forward();
    output_layer_.forward();
    margins_.download();
    for_each_row(batch.size(), [&](size_t row) {
      problem_.loss.compute_gradient(margins_.host[row], *batch[row], gradients_.host[row]);
    });
    if (problem_.add_batch_gradients) {
      problem_.add_batch_gradients(batch, margins_.host, gradients_.host);
    }
    gradients_.upload();

    const auto decay_per_row = static_cast<float>(problem_.settings.regularization /
                                                  static_cast<double>(problem_.rows.size()));
    if (hidden_layer_) {
      hidden_layer_->step(decay_per_row, kHiddenLearningRateFactor * learning_rate);
    }
    output_layer_.step(decay_per_row, learning_rate);
  }

  model::DenseNetwork finish() && {
    if (hidden_layer_) network_.layers.push_back(std::move(*hidden_layer_).finish());
    network_.layers.push_back(std::move(output_layer_).finish());
    return std::move(network_);
  }

 private:
  const NetworkProblem& problem_;
  ComputeDevice device_;
  model::DenseNetwork network_;
  MirroredMatrix features_;
  MirroredMatrix margins_;
  MirroredMatrix gradients_;
  MirroredMatrix hidden_outputs_;
  std::optional<TrainableLinear> hidden_layer_;
  TrainableLinear output_layer_;
};

}  // namespace

model::DenseNetwork fit_with_adam(const NetworkProblem& problem, const TrainContext& context) {
  std::mt19937_64 random(problem.seed);
  const size_t batch_size = compute_batch_size(problem.rows.size());
  TrainableNetwork network(problem, context.get_device(),
                           compute_feature_mean(problem.rows, context),
                           initialize_layers(problem, random), batch_size);
  BatchSampler sampler(problem.rows, batch_size);
  const size_t step_count = compute_step_count(problem.rows.size(), problem.settings.draft);
  for (size_t step = 0; step < step_count; ++step) {
    context.report_progress(static_cast<double>(step) / static_cast<double>(step_count));
    network.step(sampler.sample_batch(random), compute_learning_rate(step, step_count));
  }
  return std::move(network).finish();
}

}  // namespace pga::train
