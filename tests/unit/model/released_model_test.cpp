#include <gtest/gtest.h>

#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <sstream>

#include "model/model.h"

namespace pga::model {
namespace {

std::string read_released_file(const std::string& name) {
  std::stringstream file;
  file << std::ifstream(SOURCE_DIR "/tests/released/" + name + ".model").rdbuf();
  return file.str();
}

std::vector<float> make_sawtooth_features(const Model& model) {
  std::vector<float> features(model.get_feature_count());
  for (size_t i = 0; i < features.size(); ++i) features[i] = static_cast<float>(i % 7) / 8;
  return features;
}

TEST(ReleasedModel, ReproducesTheScoresOfItsRelease) {
  const Model model = Model::parse(read_released_file("0.1.0/colours"));
  const std::vector<labels::ScoredLabel> expected{
      {"green", 0.172228858F}, {"blue", 0.0382898524F}, {"red", 0.0239107665F}};
  const std::vector<labels::ScoredLabel> actual = model.annotate(make_sawtooth_features(model), 3);
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    EXPECT_EQ(actual[i].label, expected[i].label);
    EXPECT_NEAR(actual[i].score, expected[i].score, 1e-6);  // Rounding depends on the SIMD width.
  }
  EXPECT_EQ(model.get_thresholds(), (std::vector{0.48686114F, 0.493446916F, 0.492719531F}));
}

// The tuned blocks have the layers of each architecture, but are narrow and have random weights.
TEST(ReleasedModel, EveryHeadAndEncoderReproducesItsScores) {
  const std::map<std::string, std::vector<float>> expected_scores{
      {"0.2.0/2pknn", {0.0244425F, 0.963368F, 0.0121637F}},
      {"0.2.0/autoencoder", {0.0312944F, 0.0509776F, 0.0940185F}},
      {"0.2.0/autoencoder_sigmoid", {0.0214237F, 0.0250106F, 0.27538F}},
      {"0.2.0/jec", {0.0281774F, 0.923679F, 0.0182255F}},
      {"0.2.0/joined", {0.0666392F, 0.0771295F, 0.0444309F}},
      {"0.2.0/kernel", {0.122728F, 0.276469F, 0.0794251F}},
      {"0.2.0/mbrm", {0.0213058F, 0.972338F, 0.0115177F}},
      {"0.2.0/mean_vector", {0.00404132F, 0.0470126F, 0.00247755F}},
      {"0.2.0/sparse_codes", {0.0382582F, 0.000749116F, 0.0578143F}},
      {"0.2.0/tuned_convnext", {0.224193F, 0.235202F, 0.00321978F}},
      {"0.2.0/tuned_dinov2", {0.195641F, 0.0314763F, 0.0346599F}},
      {"0.2.0/tuned_resnet", {0.111863F, 0.92368F, 3.44611e-05F}},
      {"0.2.0/tuned_siglip", {0.150701F, 0.148086F, 0.0162236F}},
  };
  for (const auto& [name, expected] : expected_scores) {
    const Model model = Model::parse(read_released_file(name));
    const std::vector<float> scores = model.compute_scores(make_sawtooth_features(model));
    ASSERT_EQ(scores.size(), expected.size());
    for (size_t i = 0; i < scores.size(); ++i)
      EXPECT_NEAR(scores[i] / expected[i], 1, 1e-3) << name;
  }
}

TEST(ReleasedModel, HoldsExamplesComesFromTheHeadNotTheFile) {
  for (const auto& [name, holds_examples] :
       {std::pair("kernel", true), {"jec", true}, {"joined", false}, {"sparse_codes", false}}) {
    ModelFile file = ModelFile::parse(read_released_file(std::string("0.2.0/") + name));
    file.metadata["summary"].insert(
        1, holds_examples ? R"("holds_examples":false,)" : R"("holds_examples":true,)");
    const auto summary = nlohmann::json::parse(Model::parse(file.serialize()).get_summary());
    EXPECT_EQ(summary["holds_examples"], holds_examples) << name;
  }
}

}  // namespace
}  // namespace pga::model
