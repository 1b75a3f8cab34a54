#include "model/model.h"

#include <algorithm>
#include <limits>

#include "common/error.h"
#include "common/text.h"

namespace pga::model {

void check_feature_count(size_t actual_count, size_t expected_count,
                         const FeatureSpec& feature_spec) {
  if (actual_count == expected_count) return;
  throw Error(sqlstate::kDataException,
              format_text(R"(model expects {} features, but backbone "{}" produces {})",
                          expected_count, feature_spec.backbone, actual_count),
              "Train the model again with this backbone.");
}

Model::Model(FeatureSpec feature_spec, std::vector<std::string> vocabulary,
             std::vector<float> thresholds, std::unique_ptr<Head> head)
    : Model(std::move(feature_spec), std::move(vocabulary),
            DecisionRule::from_thresholds(std::move(thresholds)), std::move(head), "{}") {}

Model::Model(FeatureSpec feature_spec, std::vector<std::string> vocabulary,
             DecisionRule decision_rule, std::unique_ptr<Head> head, std::string summary)
    : feature_spec_(std::move(feature_spec)),
      vocabulary_(std::move(vocabulary)),
      decision_rule_(std::move(decision_rule)),
      head_(std::move(head)),
      summary_(std::move(summary)) {
  const size_t label_count = vocabulary_.size();
  const DecisionRule& rule = decision_rule_;
  if (rule.thresholds.size() != label_count || rule.gains.size() != label_count ||
      rule.costs.size() != label_count) {
    throw Error(
        sqlstate::kInternalError,
        format_text("decision rule has {} thresholds, {} gains and {} costs, expected {} of each",
                    rule.thresholds.size(), rule.gains.size(), rule.costs.size(), label_count));
  }
}

std::vector<float> Model::compute_scores(std::span<const float> features,
                                         std::span<const std::string> words) const {
  check_feature_count(features.size(), get_feature_count(), feature_spec_);
  std::vector<float> scores = head_->predict_with_words(features, words);
  if (scores.size() != vocabulary_.size()) {
    throw Error(sqlstate::kInternalError,
                format_text("head produces {} scores, but the vocabulary has {} labels",
                            scores.size(), vocabulary_.size()));
  }
  // A score of 0 would denote a rejected label. The comparison also replaces a NaN from overflow.
  constexpr float kMinScore = std::numeric_limits<float>::min();
  for (float& score : scores) score = score > kMinScore ? std::min(score, 1.0F) : kMinScore;
  return scores;
}

std::vector<labels::ScoredLabel> Model::annotate(std::span<const float> features,
                                                 std::optional<int> top_k,
                                                 std::span<const std::string> words) const {
  const std::vector<float> scores = compute_scores(features, words);
  std::vector<labels::ScoredLabel> selected;
  for (const int label : decision_rule_.select_labels(scores, top_k)) {
    selected.push_back({vocabulary_[label], scores[label]});
  }
  return selected;
}

}  // namespace pga::model
