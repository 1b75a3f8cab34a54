#pragma once

// The input of the two-view methods: each row's words, and its image as Nyström features whose
// inner products approximate the Gaussian kernel. Labelled rows have the lowest indices.

#include <vector>

#include "tensor/matrix.h"
#include "train/solvers/kernel_ridge.h"
#include "train/trainer.h"

namespace pga::train {

using RowIndices = std::vector<size_t>;

// Partitions the rows for one fit.
struct TwoViewSplit {
  RowIndices labelled;
  RowIndices unlabelled;
  RowIndices left_out;  // The rows that the fit must not see.
};

class TwoViewData {
 public:
  // `task` must outlive this.
  TwoViewData(const TrainingTask& task, const TrainContext& context);
  TwoViewData(const TwoViewData&) = delete;

  const TrainingTask& get_task() const { return task_; }
  size_t get_label_count() const { return task_.set.vocabulary.size(); }
  size_t size() const { return rows_.size(); }
  const Example& get_row(size_t index) const { return *rows_[index]; }
  bool has_label(size_t index, size_t label) const;
  // size() x rank.
  const Matrix& get_image_features() const { return image_features_; }

  // The task's options, with the kernel's defaults filled in.
  TrainOptions get_settings() const;

  // An unlabelled row is left out if its group is.
  TwoViewSplit make_split(const ExampleRefs& training, const ExampleRefs& left_out) const;
  TwoViewSplit make_full_split() const { return make_split(get_example_refs(task_.set), {}); }

  // Converts `weights` (labels x rank) on the image features to a function of backbone features.
  model::KernelExpansion make_expansion(const Matrix& weights) const;

 private:
  const TrainingTask& task_;
  ExampleRefs rows_;
  model::KernelExpansion basis_;
  NystromMap feature_map_;
  Matrix image_features_;
};

}  // namespace pga::train
