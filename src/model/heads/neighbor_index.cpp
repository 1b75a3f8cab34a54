#include "model/heads/neighbor_index.h"

#include <algorithm>
#include <ranges>

#include "tensor/matmul.h"
#include "tensor/vector_ops.h"

namespace pga::model {
namespace {

constexpr const char* kReferenceCenterTensor = "references.centre";
constexpr const char* kReferenceFeaturesTensor = "references.features";
// 2 x pairs: each column holds the index of a reference and the index of one of its labels.
constexpr const char* kReferenceLabelsTensor = "references.labels";

}  // namespace

NeighborIndex::NeighborIndex(std::vector<float> center, Matrix features,
                             std::vector<std::vector<int>> labels, size_t label_count)
    : center_(std::move(center)),
      features_(std::move(features)),
      labels_(std::move(labels)),
      rows_by_label_(label_count + 1),
      all_rows_(std::from_range, std::views::iota(0, static_cast<int>(size()))) {
  for (const int row : all_rows_) {
    if (labels_[row].empty()) rows_by_label_.back().push_back(row);
    for (const int label : labels_[row]) rows_by_label_[label].push_back(row);
  }
}

NeighborIndex NeighborIndex::load(TensorMap& tensors, size_t label_count) {
  std::vector<float> center = load_vector(tensors, kReferenceCenterTensor, std::nullopt);
  Matrix features = load_matrix(tensors, kReferenceFeaturesTensor, std::nullopt, center.size());
  const Matrix pairs = load_matrix(tensors, kReferenceLabelsTensor, 2, std::nullopt);
  std::vector<std::vector<int>> labels(features.get_row_count());
  const int max_row = static_cast<int>(labels.size()) - 1;
  const int max_label = static_cast<int>(label_count) - 1;
  for (const auto [row, label] : std::views::zip(pairs[0], pairs[1])) {
    std::vector<int>& row_labels =
        labels[to_checked_integer(row, 0, max_row, kReferenceLabelsTensor)];
    const int min_label = row_labels.empty() ? 0 : row_labels.back() + 1;
    row_labels.push_back(to_checked_integer(label, min_label, max_label, kReferenceLabelsTensor));
  }
  return {std::move(center), std::move(features), std::move(labels), label_count};
}

void NeighborIndex::save(TensorMap& tensors) const {
  Matrix pairs(2, std::ranges::distance(std::views::join(labels_)));
  size_t pair = 0;
  for (const int row : all_rows_) {
    for (const int label : labels_[row]) {
      pairs[0][pair] = static_cast<float>(row);
      pairs[1][pair++] = static_cast<float>(label);
    }
  }
  tensors[kReferenceCenterTensor] = Matrix(center_);
  tensors[kReferenceFeaturesTensor] = features_;
  tensors[kReferenceLabelsTensor] = std::move(pairs);
}

std::vector<float> NeighborIndex::compute_similarities(std::span<const float> features) const {
  Matrix query(features);
  center_and_normalize(query[0], center_);
  std::vector<float> similarities(size());
  for (size_t row = 0; row < size(); ++row) similarities[row] = dot(features_[row], query[0]);
  return similarities;
}

Matrix NeighborIndex::compute_similarities(const Matrix& normalized_queries) const {
  return matmul(normalized_queries, transpose(features_));
}

std::vector<int> find_nearest(std::span<const int> rows, std::span<const float> similarities,
                              size_t count) {
  std::vector<int> nearest(std::min(count, rows.size()));
  size_t found_count = 0;
  float threshold = kExcludedSimilarity;
  for (const int row : rows) {
    const float similarity = similarities[row];
    if (!(similarity > threshold)) continue;
    found_count = std::min(found_count + 1, count);
    size_t index = found_count - 1;
    for (; index > 0 && similarities[nearest[index - 1]] < similarity; --index) {
      nearest[index] = nearest[index - 1];
    }
    nearest[index] = row;
    if (found_count == count) threshold = similarities[nearest.back()];
  }
  nearest.resize(found_count);
  return nearest;
}

}  // namespace pga::model
