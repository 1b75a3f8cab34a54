#pragma once

// A trained or built-in model: the output of every training method, and the only interface that
// annotation and evaluation use.

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "labels/label.h"
#include "model/decision_rule.h"
#include "model/heads/head.h"
#include "spec/feature_spec.h"

namespace pga::model {

// Throws if the backbone of `feature_spec` produced another feature count than the model expects.
void check_feature_count(size_t actual_count, size_t expected_count,
                         const FeatureSpec& feature_spec);

class Model {
 public:
  // A model whose top-k labels are its most probable ones.
  Model(FeatureSpec feature_spec, std::vector<std::string> vocabulary,
        std::vector<float> thresholds, std::unique_ptr<Head> head);
  Model(FeatureSpec feature_spec, std::vector<std::string> vocabulary, DecisionRule decision_rule,
        std::unique_ptr<Head> head, std::string summary);

  // Treats `bytes` as untrusted, and keeps no reference to them.
  static Model parse(std::string_view bytes);
  std::string serialize() const;

  const FeatureSpec& get_feature_spec() const { return feature_spec_; }
  const std::vector<std::string>& get_vocabulary() const { return vocabulary_; }
  const std::vector<float>& get_thresholds() const { return decision_rule_.thresholds; }
  const DecisionRule& get_decision_rule() const { return decision_rule_; }
  const Head& get_head() const { return *head_; }
  int get_feature_count() const { return head_->get_feature_count(); }

  // A JSON object with the training settings and the validation metrics. Its member
  // `holds_examples` comes from the head, whatever the file claims.
  std::string get_summary() const;
  void set_summary(std::string summary) { summary_ = std::move(summary); }

  // One score in (0, 1] per label of the vocabulary.
  std::vector<float> compute_scores(std::span<const float> features,
                                    std::span<const std::string> words = {}) const;

  // The best `top_k` labels, or else those that reach their thresholds, by descending score.
  std::vector<labels::ScoredLabel> annotate(std::span<const float> features,
                                            std::optional<int> top_k,
                                            std::span<const std::string> words = {}) const;

  // As annotate without words, for each row of `features` (images x features), on that tensor's
  // device. The first call uploads the weights, and all later calls must use the same device.
  std::vector<std::vector<labels::ScoredLabel>> annotate_on_device(const at::Tensor& features,
                                                                   std::optional<int> top_k) const;

 private:
  class DeviceModel;

  FeatureSpec feature_spec_;
  std::vector<std::string> vocabulary_;
  DecisionRule decision_rule_;
  std::unique_ptr<Head> head_;
  std::string summary_;
  mutable std::shared_ptr<const DeviceModel> device_model_;
};

}  // namespace pga::model
