#pragma once

#include <memory>

#include "model/calibration.h"
#include "model/heads/head.h"
#include "model/heads/neighbor_index.h"
#include "model/heads/voting_rules.h"

namespace pga::model {

// One margin per label, from a query's similarity to each reference.
std::vector<float> compute_vote_margins(const VotingRule& rule, const NeighborIndex& index,
                                        std::span<const float> similarities,
                                        const VoteSettings& settings);

// Stores the training images, and calibrates the votes of a query's neighbors to probabilities.
class NeighborHead : public Head {
 public:
  NeighborHead(const VotingRule& rule, std::shared_ptr<const NeighborIndex> index,
               VoteSettings settings, Calibration calibration)
      : rule_(rule),
        index_(std::move(index)),
        settings_(settings),
        calibration_(std::move(calibration)) {}

  static std::unique_ptr<Head> load(const VotingRule& rule, ModelFile& file, size_t label_count);

  int get_feature_count() const override { return static_cast<int>(index_->get_feature_count()); }
  std::vector<float> predict(std::span<const float> features) const override;
  SavedHead save() const override;

 private:
  VotingRule rule_;
  std::shared_ptr<const NeighborIndex> index_;
  VoteSettings settings_;
  Calibration calibration_;
};

}  // namespace pga::model
