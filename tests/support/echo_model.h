#pragma once

#include <memory>
#include <string>
#include <vector>

#include "model/model.h"

namespace pga::model {

inline FeatureSpec make_test_feature_spec() {
  return {"resnet18", "0123abcd", 1};
}

// Returns its features as probabilities.
class EchoHead : public Head {
 public:
  explicit EchoHead(int feature_count) : feature_count_(feature_count) {}

  int get_feature_count() const override { return feature_count_; }
  std::vector<float> predict(std::span<const float> features) const override {
    return {features.begin(), features.end()};
  }

 private:
  int feature_count_;
};

// All of its thresholds are 0.5.
inline Model make_echo_model(const std::vector<std::string>& vocabulary) {
  return {make_test_feature_spec(), vocabulary, std::vector(vocabulary.size(), 0.5F),
          std::make_unique<EchoHead>(vocabulary.size())};
}

}  // namespace pga::model
