#include "train/data/normalization.h"

#include <algorithm>

#include "tensor/vector_ops.h"

namespace pga::train {

std::vector<float> compute_feature_mean(const ExampleRefs& rows, const TrainContext& context) {
  std::vector<float> features(rows.front()->features.size());
  std::vector<double> sums(features.size());
  for (const Example* row : rows) {
    context.check_cancelled();
    row->features.unpack(features);
#pragma omp simd
    for (size_t i = 0; i < sums.size(); ++i) sums[i] += features[i];
  }
  std::ranges::transform(sums, features.begin(), [&](double sum) {
    return static_cast<float>(sum / static_cast<double>(rows.size()));
  });
  return features;
}

Matrix unpack_normalized(std::span<const Example* const> rows, std::span<const float> center) {
  Matrix features(rows.size(), center.size());
  for (size_t row = 0; row < rows.size(); ++row) {
    rows[row]->features.unpack(features[row]);
    center_and_normalize(features[row], center);
  }
  return features;
}

}  // namespace pga::train
