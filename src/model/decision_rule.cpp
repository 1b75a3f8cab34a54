#include "model/decision_rule.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <tuple>
#include <utility>

#include "common/error.h"
#include "common/text.h"

namespace pga::model {
namespace {

constexpr const char* kThresholdsTensor = "rule.thresholds";
constexpr const char* kGainsTensor = "rule.gains";
constexpr const char* kCostsTensor = "rule.costs";
constexpr const char* kBandTensor = "rule.band";

std::vector<float> load_thresholds(TensorMap& tensors, const char* name, size_t size) {
  std::vector<float> thresholds = load_vector(tensors, name, size);
  for (const float threshold : thresholds) {
    if (threshold >= 0 && threshold <= 1) continue;
    throw_invalid_model(
        format_text(R"(threshold {} in tensor "{}" is not between 0 and 1)", threshold, name));
  }
  return thresholds;
}

}  // namespace

DecisionRule DecisionRule::from_thresholds(std::vector<float> thresholds) {
  const size_t label_count = thresholds.size();
  return {std::move(thresholds), std::vector<float>(label_count, 1),
          std::vector<float>(label_count, 0)};
}

DecisionRule DecisionRule::load(TensorMap& tensors, size_t label_count) {
  const std::vector<float> band = load_thresholds(tensors, kBandTensor, 2);
  return {.thresholds = load_thresholds(tensors, kThresholdsTensor, label_count),
          .gains = load_vector(tensors, kGainsTensor, label_count),
          .costs = load_vector(tensors, kCostsTensor, label_count),
          .min_probability = band[0],
          .accept_probability = band[1]};
}

void DecisionRule::save(TensorMap& tensors) const {
  tensors[kThresholdsTensor] = Matrix(thresholds);
  tensors[kGainsTensor] = Matrix(gains);
  tensors[kCostsTensor] = Matrix(costs);
  tensors[kBandTensor] = Matrix(std::array{min_probability, accept_probability});
}

std::vector<int> DecisionRule::select_labels(std::span<const float> probabilities,
                                             std::optional<int> top_k) const {
  check_top_k(top_k);
  const auto label_count = static_cast<int>(probabilities.size());
  std::vector<int> selected;
  if (top_k) {
    const float first_tier_threshold =
        std::min(accept_probability, std::ranges::max(probabilities));
    const auto get_sort_key = [&](int label) {
      const float probability = probabilities[label];
      if (probability >= first_tier_threshold) return std::tuple(0, -probability, label);
      if (probability < min_probability) return std::tuple(2, -probability, label);
      return std::tuple(1, costs[label] - gains[label] * probability, label);
    };
    std::vector<std::tuple<int, float, int>> top_keys(std::min(*top_k, label_count));
    std::ranges::partial_sort_copy(
        std::views::iota(0, label_count) | std::views::transform(get_sort_key), top_keys);
    selected.assign_range(std::views::elements<2>(top_keys));
  } else {
    for (int label = 0; label < label_count; ++label) {
      if (probabilities[label] >= thresholds[label]) selected.push_back(label);
    }
  }
  std::ranges::sort(selected, {},
                    [&](int label) { return std::pair(-probabilities[label], label); });
  return selected;
}

void check_top_k(std::optional<int> top_k) {
  if (!top_k || *top_k >= 0) return;
  throw Error(
      sqlstate::kInvalidParameterValue,
      format_text("top_k must not be negative, but is {}", *top_k),
      "Pass the number of labels to return, or NULL for those that reach their thresholds.");
}

}  // namespace pga::model
