#include "engine/pipeline.h"

#include <gtest/gtest.h>

#include "common/error.h"
#include "support/stub_backbone.h"

namespace pga::engine {
namespace {

struct ThrowingHead : model::Head {
  int get_feature_count() const override { return 1; }
  std::vector<float> predict(std::span<const float> features) const override {
    if (features[0] < 0) throw Error(sqlstate::kDataException, "negative feature");
    return {features[0]};
  }
};

TEST(Pipeline, AnExceptionInTheHeadFailsOnlyItsItem) {
  const auto request = std::make_shared<Request>();
  request->backbone = std::make_shared<StubBackbone>();
  request->model =
      std::make_shared<model::Model>(FeatureSpec{}, std::vector<std::string>{"label"},
                                     std::vector{0.5F}, std::make_unique<ThrowingHead>());
  request->operation = ipc::LabelFeatures{};
  std::vector<std::string> inputs;
  for (const float feature : {0.75F, -1.0F, 1.0F}) {
    inputs.emplace_back(ipc::Features{.values = {feature}}.get_bytes());
  }
  std::vector<Item> batch;
  for (const std::string& input : inputs) {
    batch.push_back({request, batch.size()});
    request->inputs.push_back({input});
  }
  request->outcomes.resize(batch.size());

  run_pipeline(batch, [] {});

  EXPECT_FALSE(request->outcomes[1].has_value());
  for (const size_t index : {0, 2}) {
    ASSERT_TRUE(request->outcomes[index].has_value());
    EXPECT_EQ(request->outcomes[index]->labels.size(), 1);
  }
}

}  // namespace
}  // namespace pga::engine
