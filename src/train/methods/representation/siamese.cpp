// The method siamese, for fine-grained classes with few examples. p_i is the softmax of 5 times a
// row's margins and one more logit, always 0, for "no label". The target t_i is uniform over the
// row's labels, or is "no label" if it has none. With d_ij = |p_i - p_j| and [z] = max(0, z), the
// loss that network_solver.h minimizes is a cross-entropy plus a contrastive loss:
//
//   -t_i . log p_i + pair_weight (mean_{j same} [d_ij - same_margin]^2
//                                 + mean_{j different} [different_margin - d_ij]^2)
//
// where j ranges over the other rows of the batch, with the same or a different set of labels.

#include <algorithm>
#include <cmath>
#include <functional>

#include "model/calibration.h"
#include "tensor/matmul.h"
#include "tensor/vector_ops.h"
#include "train/methods/linear/network_method.h"

namespace pga::train {
namespace {

using model::kLogitsPerMargin;

// Writes one probability per label, and returns the probability of "no label".
float compute_softmax(std::span<const float> margins, std::span<float> probabilities) {
  // Smaller probabilities would lead to subnormal numbers, which are slow.
  constexpr float kMinLogit = -20;
  const float max_margin = std::max(std::ranges::max(margins), 0.0F);
  const auto compute_odds = [&](float margin) {
    return std::exp(std::max(kLogitsPerMargin * (margin - max_margin), kMinLogit));
  };
  float sum = compute_odds(0);
  for (size_t label = 0; label < margins.size(); ++label) {
    probabilities[label] = compute_odds(margins[label]);
    sum += probabilities[label];
  }
  for (size_t label = 0; label < margins.size(); ++label) probabilities[label] /= sum;
  return compute_odds(0) / sum;
}

void compute_cross_entropy_gradient(std::span<const float> margins, std::span<const int> labels,
                                    std::span<float> gradient) {
  compute_softmax(margins, gradient);
  for (const int label : labels) gradient[label] -= 1 / static_cast<float>(labels.size());
  scale_in_place(gradient, kLogitsPerMargin);
}

// The graph Laplacian M (rows x rows) for which M P is the gradient of the contrastive loss with
// respect to the probabilities P.
Matrix compute_pair_laplacian(std::span<const Example* const> batch, const Matrix& probabilities,
                              const SiameseOptions& options) {
  constexpr float kMinSquaredDistance = 1e-6F;
  const auto loss_weight = static_cast<float>(2 * options.pair_weight);
  const auto same_margin = static_cast<float>(options.same_margin);
  const auto different_margin = static_cast<float>(options.different_margin);

  // A class is identified by the index of its first row.
  const size_t row_count = batch.size();
  std::vector<size_t> classes(row_count);
  std::vector<float> class_sizes(row_count);
  for (size_t i = 0; i < row_count; ++i) {
    classes[i] = std::ranges::find(batch, batch[i]->labels, &Example::labels) - batch.begin();
    ++class_sizes[classes[i]];
  }
  const auto count_different = [&](size_t row) {
    return static_cast<float>(row_count) - class_sizes[classes[row]];
  };

  const Matrix gram = matmul(probabilities, transpose(probabilities));
  Matrix laplacian(row_count, row_count);
  for (size_t i = 0; i < row_count; ++i) {
    for (size_t j = 0; j < i; ++j) {
      const float distance =
          std::sqrt(std::max(gram[i][i] + gram[j][j] - 2 * gram[i][j], kMinSquaredDistance));
      // Each pair contributes to the means of both of its rows.
      const float violation =
          classes[i] == classes[j]
              ? std::max(distance - same_margin, 0.0F) * 2 / (class_sizes[classes[i]] - 1)
              : std::min(distance - different_margin, 0.0F) *
                    (1 / count_different(i) + 1 / count_different(j));
      const float edge_weight = loss_weight * violation / distance;
      laplacian[i][j] = laplacian[j][i] = -edge_weight;
      laplacian[i][i] += edge_weight;
      laplacian[j][j] += edge_weight;
    }
  }
  return laplacian;
}

void add_contrastive_gradients(const SiameseOptions& options, std::span<const Example* const> batch,
                               const Matrix& margins, Matrix& gradients) {
  const size_t label_count = margins.get_column_count();
  Matrix probabilities(batch.size(), label_count + 1);
  for (size_t row = 0; row < batch.size(); ++row) {
    probabilities[row].back() = compute_softmax(margins[row], probabilities[row]);
  }
  const Matrix probability_gradients =
      matmul(compute_pair_laplacian(batch, probabilities, options), probabilities);
  for (size_t row = 0; row < batch.size(); ++row) {
    const float mean_gradient = dot(probability_gradients[row], probabilities[row]);
    for (size_t label = 0; label < label_count; ++label) {
      gradients[row][label] += kLogitsPerMargin * probabilities[row][label] *
                               (probability_gradients[row][label] - mean_gradient);
    }
  }
}

model::DenseNetwork fit_siamese(const ExampleRefs& rows, size_t label_count,
                                const SolverSettings& settings, const TrainOptions& options,
                                const TrainContext& context) {
  NetworkProblem problem =
      make_linear_problem(rows, label_count, settings, options, compute_cross_entropy_gradient);
  if (options.siamese.pair_weight > 0) {
    problem.add_batch_gradients = std::bind_front(add_contrastive_gradients, options.siamese);
  }
  return fit_with_adam(problem, context);
}

Candidate prepare_siamese(const TrainingTask& task, const TrainContext& context) {
  return prepare_network_method(task, fit_siamese, /*initial_regularization=*/1, context);
}

}  // namespace

template <>
Trainer make_trainer<"siamese">() {
  return {.prepare = prepare_siamese};
}

}  // namespace pga::train
