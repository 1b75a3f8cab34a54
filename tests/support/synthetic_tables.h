#pragma once

// Seeded tables whose features are the sum of one axis for each label, plus Gaussian noise.

#include <optional>
#include <random>
#include <string>
#include <vector>

#include "support/echo_model.h"
#include "train/train_model.h"
#include "train/validation/evaluator.h"

namespace pga::train {

using model::make_echo_model;
using model::make_test_feature_spec;

using Strings = std::vector<std::string>;
using Table = std::vector<TrainingRow>;

inline constexpr int kFeatureCount = 24;

inline std::string make_label_name(int label) {
  return "label " + std::to_string(label);
}

inline TrainingRow make_noisy_row(const std::vector<int>& labels, float noise,
                                  std::mt19937& random) {
  TrainingRow row;
  std::normal_distribution<float> normal(0, noise);
  row.features.resize(kFeatureCount);
  for (float& feature : row.features) feature = normal(random);
  for (const int label : labels) {
    row.features[label] += 1;
    row.labels.push_back(make_label_name(label));
    row.words.push_back("word " + std::to_string(label));
  }
  return row;
}

// A row has each label independently, with the probability `prevalences[label]`.
inline Table make_noisy_table(int row_count, const std::vector<double>& prevalences, float noise,
                              int seed) {
  std::mt19937 random(seed);
  Table table;
  for (int row = 0; row < row_count; ++row) {
    std::vector<int> labels;
    for (int label = 0; label < std::ssize(prevalences); ++label) {
      if (std::bernoulli_distribution(prevalences[label])(random)) labels.push_back(label);
    }
    table.push_back(make_noisy_row(labels, noise, random));
  }
  return table;
}

// Row r has only the label r % label_count.
inline Table make_single_label_table(int row_count, int label_count, int seed) {
  std::mt19937 random(seed);
  Table table;
  for (int row = 0; row < row_count; ++row) {
    table.push_back(make_noisy_row({row % label_count}, 0.05F, random));
  }
  return table;
}

// Has enough labels for several blocks of output units: each label has eight synonyms.
inline Table make_many_label_table(int seed) {
  Table table = make_noisy_table(70, std::vector(kFeatureCount, 0.2), 0.3F, seed);
  for (TrainingRow& row : table) {
    for (const std::string& label : Strings(row.labels)) {
      for (int synonym = 0; synonym < 8; ++synonym) {
        row.labels.push_back(label + ", or " + std::to_string(synonym));
      }
    }
  }
  return table;
}

// Its labels, "odd" and "even", are not linearly separable.
inline Table make_xor_table(int row_count, int seed) {
  Table table = make_noisy_table(row_count, {0.5, 0.5}, 0.05F, seed);
  for (TrainingRow& row : table) row.labels = {row.labels.size() == 1 ? "odd" : "even"};
  return table;
}

inline TrainingSetBuilder make_builder(const Table& table) {
  TrainingSetBuilder builder;
  for (const TrainingRow& row : table) builder.add(row);
  return builder;
}

inline model::Model train(const Table& table, const TrainOptions& options = {}) {
  return train_model(make_builder(table), make_test_feature_spec(), options, {}).model;
}

inline EvaluationReport evaluate(const model::Model& model, const Table& table,
                                 std::optional<int> top_k) {
  Evaluator evaluator(model, top_k);
  for (const TrainingRow& row : table) evaluator.add(row);
  return evaluator.compute_report();
}

}  // namespace pga::train
