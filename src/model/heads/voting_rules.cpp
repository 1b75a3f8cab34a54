#include "model/heads/voting_rules.h"

#include <algorithm>
#include <cmath>

#include "tensor/vector_ops.h"

namespace pga::model {
namespace {

// Each label's fraction of the total weight of `rows`, with weights exp(sharpness * similarity).
std::vector<float> compute_weighted_votes(const NeighborIndex& index, std::span<const int> rows,
                                          std::span<const float> similarities, double sharpness) {
  // Relative to the nearest row's weight of 1, a smaller weight is lost in rounding.
  constexpr float kMinExponent = -20;
  float max_similarity = kExcludedSimilarity;
  for (const int row : rows) max_similarity = std::max(max_similarity, similarities[row]);
  std::vector<float> votes(index.get_label_count());
  float total_weight = 0;
  for (const int row : rows) {
    const float exponent = static_cast<float>(sharpness) * (similarities[row] - max_similarity);
    if (!(exponent > kMinExponent)) continue;
    const float weight = std::exp(exponent);
    total_weight += weight;
    for (const int label : index.get_labels(row)) votes[label] += weight;
  }
  for (float& vote : votes) vote /= std::max(total_weight, 1.0F);
  return votes;
}

// For each label, the fraction of the references with one of `given_labels` that also have it.
// Add-one smoothing keeps an order among labels that never co-occur.
std::vector<float> compute_co_occurrences(const NeighborIndex& index,
                                          std::span<const int> given_labels,
                                          std::span<const float> similarities) {
  std::vector<float> counts(index.get_label_count(), 1);
  float total_count = 1;
  for (const int label : given_labels) {
    for (const int row : index.get_rows_with_label(label)) {
      if (similarities[row] == kExcludedSimilarity) continue;
      ++total_count;
      for (const int other_label : index.get_labels(row)) ++counts[other_label];
    }
  }
  scale_in_place(counts, 1 / total_count);
  return counts;
}

float compute_label_frequency(const NeighborIndex& index, size_t label) {
  return static_cast<float>(index.get_rows_with_label(label).size()) /
         static_cast<float>(index.size());
}

}  // namespace

std::vector<float> vote_two_pass_knn(const NeighborIndex& index,
                                     std::span<const float> similarities,
                                     const VoteSettings& settings) {
  std::vector<int> voters;
  std::vector<bool> is_voter(index.size());
  // References without labels form one more group. Otherwise they could never vote against a label.
  for (size_t group = 0; group <= index.get_label_count(); ++group) {
    for (const int row :
         find_nearest(index.get_rows_with_label(group), similarities, settings.neighbor_count)) {
      if (!is_voter[row]) voters.push_back(row);
      is_voter[row] = true;
    }
  }
  return compute_weighted_votes(index, voters, similarities, settings.sharpness);
}

std::vector<float> vote_jec(const NeighborIndex& index, std::span<const float> similarities,
                            const VoteSettings& settings) {
  std::vector<float> votes(index.get_label_count());
  const std::vector<int> neighbors =
      find_nearest(index.get_all_rows(), similarities, settings.neighbor_count);
  if (neighbors.empty()) return votes;

  const std::span first_labels = index.get_labels(neighbors.front());
  const std::vector<float> co_occurrences =
      compute_co_occurrences(index, first_labels, similarities);
  // The nearest reference's labels score above 0.5, and all other labels below.
  const float vote_weight = 0.5F / static_cast<float>(neighbors.size());
  for (const int row : std::span(neighbors).subspan(1)) {
    for (const int label : index.get_labels(row)) {
      votes[label] += vote_weight * co_occurrences[label];
    }
  }
  for (const int label : first_labels) {
    votes[label] = 0.5F + 0.25F * compute_label_frequency(index, label);
  }
  return votes;
}

std::vector<float> vote_mbrm(const NeighborIndex& index, std::span<const float> similarities,
                             const VoteSettings& settings) {
  std::vector<float> votes =
      compute_weighted_votes(index, index.get_all_rows(), similarities, settings.sharpness);
  for (size_t label = 0; label < votes.size(); ++label) {
    votes[label] = std::lerp(votes[label], compute_label_frequency(index, label),
                             static_cast<float>(settings.smoothing));
  }
  return votes;
}

}  // namespace pga::model
