#include "train/label_quality/active_learning.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <queue>
#include <random>

#include "model/heads/kernel_head.h"
#include "tensor/compute_device.h"
#include "tensor/matmul.h"
#include "train/data/normalization.h"

namespace pga::train {
namespace {

constexpr float kKernelGamma = 1;
// A model can be confidently wrong, as on a class that it has never seen.
constexpr float kMinUncertainty = 0.1F;
constexpr size_t kMaxSketchSize = 2048;

// Uses the label whose probability is nearest to 0.5.
float compute_uncertainty(const std::vector<float>& probabilities) {
  float max_error = 0;
  for (const float probability : probabilities) {
    max_error = std::max(max_error, std::min(probability, 1 - probability));
  }
  return std::lerp(kMinUncertainty, 1.0F, 2 * max_error);
}

// A count sketch, which shortens a feature map and approximately preserves distances.
PackedFeatures compute_sketch(std::span<const float> features) {
  std::vector<float> sketch(std::min(features.size(), kMaxSketchSize));
  std::minstd_rand random_signs;
  for (size_t i = 0; i < features.size(); ++i) {
    sketch[i % sketch.size()] += random_signs() % 2 == 0 ? features[i] : -features[i];
  }
  return PackedFeatures(sketch);
}

struct Pool {
  std::deque<Example> examples;
  ExampleRefs labelled;
  ExampleRefs unlabelled;
  std::vector<std::string> keys;     // Parallel to `unlabelled`.
  std::vector<float> uncertainties;  // Parallel to `unlabelled`.
};

Pool read_pool(const RowReader& read_rows, const model::Model* model) {
  Pool pool;
  read_rows([&](std::span<const TrainingRow> rows) {
    std::vector uncertainties(rows.size(), 1.0F);
    for_each_block(model != nullptr ? rows.size() : 0, [&](size_t row) {
      if (rows[row].is_labelled) return;
      uncertainties[row] = compute_uncertainty(model->compute_scores(rows[row].features));
    });
    for (size_t row = 0; row < rows.size(); ++row) {
      const Example& example = pool.examples.emplace_back(compute_sketch(rows[row].features));
      (rows[row].is_labelled ? pool.labelled : pool.unlabelled).push_back(&example);
      if (rows[row].is_labelled) continue;
      pool.keys.push_back(rows[row].key);
      pool.uncertainties.push_back(uncertainties[row]);
    }
  });
  return pool;
}

// The rows of both matrices have unit length.
Matrix compute_kernel_matrix(const Matrix& left, const Matrix& right) {
  Matrix kernel = matmul(left, transpose(right));
  for_each_block(kernel.get_row_count(), [&](size_t row) {
    for (float& value : kernel[row]) value = model::evaluate_gaussian_kernel(value, kKernelGamma);
  });
  return kernel;
}

// Tracks each unlabelled row's similarity to the nearest labelled or selected row.
class Coverage {
 public:
  explicit Coverage(std::span<const float> uncertainties)
      : uncertainties_(uncertainties), max_similarities_(uncertainties.size()) {}

  // `similarities` holds one row's kernel values with all unlabelled rows.
  void add(std::span<const float> similarities) {
    std::ranges::transform(max_similarities_, similarities, max_similarities_.begin(),
                           std::ranges::max);
  }

  float compute_gain(std::span<const float> similarities) const {
    float gain = 0;
#pragma omp simd reduction(+ : gain)
    for (size_t row = 0; row < max_similarities_.size(); ++row) {
      const float increase = similarities[row] - max_similarities_[row];
      gain += uncertainties_[row] * (increase > 0 ? increase : 0);
    }
    return gain;
  }

 private:
  std::span<const float> uncertainties_;
  std::vector<float> max_similarities_;
};

}  // namespace

std::vector<Suggestion> suggest_rows(const RowReader& read_rows, const model::Model* model,
                                     size_t count, const TrainContext& context) {
  const Pool pool = read_pool(read_rows, model);
  if (pool.unlabelled.empty()) return {};
  ExampleRefs all_rows = pool.unlabelled;
  all_rows.append_range(pool.labelled);
  const std::vector<float> center = compute_feature_mean(all_rows, context);
  const Matrix unlabelled = unpack_normalized(pool.unlabelled, center);

  Coverage coverage(pool.uncertainties);
  if (!pool.labelled.empty()) {
    const Matrix labelled_kernel =
        compute_kernel_matrix(unpack_normalized(pool.labelled, center), unlabelled);
    for (size_t row = 0; row < pool.labelled.size(); ++row) coverage.add(labelled_kernel[row]);
  }
  context.report_progress(0.3);
  const Matrix kernel = compute_kernel_matrix(unlabelled, unlabelled);
  const float max_gain = coverage.compute_gain(std::vector(pool.unlabelled.size(), 1.0F));

  // Lazy greedy selection (Minoux 1978): gains only fall, so one that is still the highest after it
  // is recomputed is the maximum.
  std::priority_queue<std::pair<float, size_t>> gain_bounds;
  for (size_t row = 0; row < pool.unlabelled.size(); ++row) {
    gain_bounds.emplace(coverage.compute_gain(kernel[row]), row);
  }
  const TrainContext selection_context = context.subrange(0.6, 1);
  std::vector<Suggestion> selected;
  while (selected.size() < count && !gain_bounds.empty()) {
    selection_context.report_progress(static_cast<double>(selected.size()) /
                                      static_cast<double>(count));
    const size_t row = gain_bounds.top().second;
    gain_bounds.pop();
    const float gain = coverage.compute_gain(kernel[row]);
    if (!gain_bounds.empty() && gain < gain_bounds.top().first) {
      gain_bounds.emplace(gain, row);
      continue;
    }
    coverage.add(kernel[row]);
    selected.push_back({pool.keys[row], max_gain > 0 ? std::min(gain / max_gain, 1.0F) : 0});
  }
  return selected;
}

}  // namespace pga::train
