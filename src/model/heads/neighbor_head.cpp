#include "model/heads/neighbor_head.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "spec/train_options.h"

namespace pga::model {
namespace {

constexpr const char* kVoteSettingsTensor = "head.settings";

// On this scale, the calibration's prior treats a vote fraction as a probability.
float vote_to_margin(float vote) {
  constexpr float kEpsilon = 1e-5F;
  return std::log((vote + kEpsilon) / (1 - std::min(vote, 1.0F) + kEpsilon)) / kLogitsPerMargin;
}

}  // namespace

std::vector<float> compute_vote_margins(const VotingRule& rule, const NeighborIndex& index,
                                        std::span<const float> similarities,
                                        const VoteSettings& settings) {
  std::vector<float> margins = rule.vote(index, similarities, settings);
  std::ranges::transform(margins, margins.begin(), vote_to_margin);
  return margins;
}

std::unique_ptr<Head> NeighborHead::load(const VotingRule& rule, ModelFile& file,
                                         size_t label_count) {
  const std::vector<float> stored = load_vector(file.tensors, kVoteSettingsTensor, 3);
  const int min_neighbor_count = rule.uses_neighbor_count ? 1 : 0;
  const VoteSettings settings{
      to_checked_integer(stored[0], min_neighbor_count, kMaxNeighbors, kVoteSettingsTensor),
      stored[1], stored[2]};
  auto index =
      std::make_shared<const NeighborIndex>(NeighborIndex::load(file.tensors, label_count));
  return std::make_unique<NeighborHead>(rule, std::move(index), settings,
                                        Calibration::load(file.tensors, label_count));
}

std::vector<float> NeighborHead::predict(std::span<const float> features) const {
  std::vector<float> scores =
      compute_vote_margins(rule_, *index_, index_->compute_similarities(features), settings_);
  calibration_.apply(scores);
  return scores;
}

SavedHead NeighborHead::save() const {
  SavedHead saved{std::string(rule_.type)};
  index_->save(saved.tensors);
  calibration_.save(saved.tensors);
  saved.tensors[kVoteSettingsTensor] = Matrix(
      std::array{static_cast<float>(settings_.neighbor_count),
                 static_cast<float>(settings_.sharpness), static_cast<float>(settings_.smoothing)});
  return saved;
}

}  // namespace pga::model
