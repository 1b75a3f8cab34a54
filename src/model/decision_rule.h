#pragma once

#include <optional>
#include <span>
#include <vector>

#include "model/model_file.h"

namespace pga::model {

// Selects labels from their probabilities. Each vector has one value per label.
struct DecisionRule {
  std::vector<float> thresholds;

  // Top-k selection ranks labels in three tiers:
  //   1. the most probable label and those of at least `accept_probability`, by probability;
  //   2. the others of at least `min_probability`, by gain * probability - cost;
  //   3. the rest, by probability.
  std::vector<float> gains;
  std::vector<float> costs;
  float min_probability = 0;
  float accept_probability = 0;

  // A rule whose top-k labels are the most probable ones.
  static DecisionRule from_thresholds(std::vector<float> thresholds);

  static DecisionRule load(TensorMap& tensors, size_t label_count);
  void save(TensorMap& tensors) const;

  // The indices of the best `top_k` labels, or else of those that reach their thresholds, by
  // descending probability. The lower index wins a tie.
  std::vector<int> select_labels(std::span<const float> probabilities,
                                 std::optional<int> top_k) const;
};

// Throws if `top_k` is negative.
void check_top_k(std::optional<int> top_k);

}  // namespace pga::model
