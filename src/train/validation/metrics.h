#pragma once

// Multi-label metrics. The members are named as the JSON keys in docs/reference/training.md.

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "train/train_context.h"

namespace pga::train {

struct LabelReport {
  std::string label;
  int64_t support = 0;
  int64_t predicted = 0;
  int64_t correct = 0;
  double precision = 0;
  double recall = 0;
  double f1 = 0;
  double average_precision = 0;
};

struct EvaluationReport {
  int64_t images = 0;
  int64_t labels = 0;
  double precision = 0;
  double recall = 0;
  double f1 = 0;
  int64_t n_plus = 0;
  double image_precision = 0;
  double image_recall = 0;
  double image_f1 = 0;
  double map = 0;
  double hamming_loss = 0;
  double one_error = 0;
  double coverage = 0;
  double ranking_loss = 0;
  double ranking_average_precision = 0;
  std::vector<LabelReport> per_label;
};

std::string to_json(const EvaluationReport& report);

// A model's output for one row. Labels are indices into `label_names`.
struct ScoredRow {
  std::vector<int> true_labels;
  std::vector<int> predicted_labels;
  std::vector<float> scores;  // One for each label.
};

// Calls `score_row` twice for each row, so that it need not store rows x labels scores.
EvaluationReport compute_metrics(std::span<const std::string> label_names, size_t row_count,
                                 const std::function<ScoredRow(size_t row)>& score_row,
                                 const TrainContext& context);

}  // namespace pga::train
