#pragma once

// Exhaustive nearest neighbor search over labelled reference images. Similarity is the cosine of
// centered features.

#include <limits>
#include <span>
#include <vector>

#include "model/model_file.h"

namespace pga::model {

// The similarity that excludes a reference from a query's neighbors, as in leave-one-out.
inline constexpr float kExcludedSimilarity = -std::numeric_limits<float>::infinity();

class NeighborIndex {
 public:
  // `features` is references x features, centered on `center` and L2-normalized. `labels` has each
  // reference's label indices in ascending order.
  NeighborIndex(std::vector<float> center, Matrix features, std::vector<std::vector<int>> labels,
                size_t label_count);

  static NeighborIndex load(TensorMap& tensors, size_t label_count);
  void save(TensorMap& tensors) const;

  size_t size() const { return features_.get_row_count(); }
  size_t get_feature_count() const { return features_.get_column_count(); }
  size_t get_label_count() const { return rows_by_label_.size() - 1; }
  std::span<const float> get_center() const { return center_; }
  std::span<const int> get_labels(size_t row) const { return labels_[row]; }
  // In ascending order. The label get_label_count() selects the rows without labels.
  std::span<const int> get_rows_with_label(size_t label) const { return rows_by_label_[label]; }
  std::span<const int> get_all_rows() const { return all_rows_; }

  // One similarity per reference, for the raw features of one image.
  std::vector<float> compute_similarities(std::span<const float> features) const;
  // queries x references, for queries that are already centered and L2-normalized. Equal to the
  // overload above within rounding, and much faster.
  Matrix compute_similarities(const Matrix& normalized_queries) const;

 private:
  std::vector<float> center_;
  Matrix features_;
  std::vector<std::vector<int>> labels_;
  std::vector<std::vector<int>> rows_by_label_;
  std::vector<int> all_rows_;
};

// The `count` most similar of `rows`, nearest first, without excluded rows. Ties keep their order.
std::vector<int> find_nearest(std::span<const int> rows, std::span<const float> similarities,
                              size_t count);

}  // namespace pga::model
