#pragma once

// The rules by which a query's neighbors vote for labels.

#include <span>
#include <string_view>
#include <vector>

#include "model/heads/neighbor_index.h"

namespace pga::model {

// A rule ignores the settings that it does not use.
struct VoteSettings {
  int neighbor_count = 0;
  double sharpness = 0;  // A reference's weight is exp(sharpness * similarity).
  double smoothing = 0;
};

// Returns each label's fraction of the vote, from 0 to 1. `similarities` has one value per
// reference.
using VoteFunction = std::vector<float>(const NeighborIndex& index,
                                        std::span<const float> similarities,
                                        const VoteSettings& settings);

struct VotingRule {
  std::string_view type;  // The head's type in a model file.
  bool uses_neighbor_count;
  VoteFunction* vote;
};

// 2PKNN (Verma and Jawahar). The first pass selects the nearest references of every label, so that
// rare labels have as many voters as frequent ones. In the second pass they vote by similarity.
VoteFunction vote_two_pass_knn;
inline constexpr VotingRule kTwoPassKnnRule{"2pknn", true, vote_two_pass_knn};

// JEC's greedy label transfer (Makadia et al.). The nearest reference's labels rank first, by
// frequency. The other neighbors' labels follow, by the number of neighbors that have the label
// times its co-occurrence with the first labels.
VoteFunction vote_jec;
inline constexpr VotingRule kJecRule{"jec", true, vote_jec};

// The multiple-Bernoulli relevance model (Feng et al.), with the whole image as the only region:
//
//   P(label | x) = sum_j P(j | x) ((1 - smoothing) [j has the label] + smoothing frequency)
//
// over all references j, where P(j | x) follows a Gaussian kernel centered on j's features.
VoteFunction vote_mbrm;
inline constexpr VotingRule kMbrmRule{"mbrm", false, vote_mbrm};

}  // namespace pga::model
