#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/model.h"
#include "spec/training_row.h"
#include "train/data/vocabulary_builder.h"
#include "train/train_context.h"
#include "train/validation/metrics.h"

namespace pga::train {

// Computes a model's metrics on labelled rows, for annotate.evaluate.
class Evaluator {
 public:
  // `model` must outlive this. Without `top_k`, it predicts the labels that reach their thresholds.
  Evaluator(const model::Model& model, std::optional<int> top_k);

  void add(const TrainingRow& row);

  EvaluationReport compute_report(const TrainContext& context = {}) const;

 private:
  struct StoredRow {
    std::vector<float> values;       // Its scores or its features, whichever are fewer.
    std::vector<int> labels;         // IDs of labels_.
    std::vector<std::string> words;  // Only with features.
  };

  const model::Model& model_;
  std::optional<int> top_k_;
  bool stores_scores_;
  VocabularyBuilder labels_;
  std::vector<StoredRow> rows_;
};

}  // namespace pga::train
