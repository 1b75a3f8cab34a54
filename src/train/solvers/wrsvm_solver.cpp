#include "train/solvers/wrsvm_solver.h"

#include <algorithm>
#include <cmath>
#include <functional>

namespace pga::train {
namespace {

constexpr float kPositiveWeight = 3;

}  // namespace

WrsvmLoss::WrsvmLoss(const ExampleRefs& rows, size_t label_count, const TrainOptions& options)
    : label_weights_(label_count), rank_weights_(label_count) {
  std::vector<double> counts(label_count);
  for (const Example* row : rows) {
    for (const int label : row->labels) ++counts[label];
  }
  const auto compute_weight = [&](double count) {
    return count > 0 ? std::pow(count, -options.linear.frequency_weight) : 0;
  };
  double positive_count = 0;
  double weighted_positive_count = 0;
  for (const double count : counts) {
    positive_count += count;
    weighted_positive_count += count * compute_weight(count);
  }
  for (size_t label = 0; label < label_count; ++label) {
    if (counts[label] == 0) continue;
    label_weights_[label] = static_cast<float>(compute_weight(counts[label]) * positive_count /
                                               weighted_positive_count);
  }

  double harmonic_number = 0;
  for (size_t rank = 1; rank < label_count; ++rank) {
    harmonic_number += 1 / static_cast<double>(rank);
    rank_weights_[rank] = static_cast<float>(options.linear.ranking_weight * harmonic_number /
                                             static_cast<double>(rank));
  }
}

void WrsvmLoss::compute_gradient(std::span<const float> margins, std::span<const int> labels,
                                 std::span<float> gradient) const {
  // The loops treat every label as a negative, so that they vectorize. The positives' gradients are
  // overwritten at the end.
#pragma omp simd
  for (size_t label = 0; label < margins.size(); ++label) {
    gradient[label] = (1 + margins[label]) + std::abs(1 + margins[label]);
  }
  std::vector<float> positive_gradients;
  positive_gradients.reserve(labels.size());
  for (const int label : labels) {
    const float threshold = margins[label] - 1;  // A negative above it violates the margin.
    int rank = 0;
#pragma omp simd reduction(+ : rank)
    // NOLINTNEXTLINE(modernize-loop-convert): GCC vectorizes only a counted loop.
    for (size_t other = 0; other < margins.size(); ++other) {
      rank += margins[other] > threshold ? 1 : 0;
    }
    for (const int other : labels) rank -= margins[other] > threshold ? 1 : 0;

    const float violation_weight = label_weights_[label] * rank_weights_[rank];
#pragma omp simd
    for (size_t other = 0; other < margins.size(); ++other) {
      gradient[other] += margins[other] > threshold ? violation_weight : 0;
    }
    positive_gradients.push_back(2 * kPositiveWeight * label_weights_[label] *
                                     std::min(threshold, 0.0F) -
                                 violation_weight * static_cast<float>(rank));
  }
  for (size_t i = 0; i < labels.size(); ++i) gradient[labels[i]] = positive_gradients[i];
}

model::DenseNetwork fit_wrsvm(const ExampleRefs& rows, size_t label_count,
                              const SolverSettings& settings, const TrainOptions& options,
                              const TrainContext& context) {
  const WrsvmLoss loss(rows, label_count, options);
  return fit_with_adam(
      {.rows = rows,
       .label_count = label_count,
       .hidden_unit_count = static_cast<size_t>(options.linear.hidden),
       .settings = settings,
       .bias_prior = -1,
       .loss = {std::bind_front(&WrsvmLoss::compute_gradient, &loss), rows, options},
       .seed = static_cast<uint64_t>(options.seed)},
      context);
}

}  // namespace pga::train
