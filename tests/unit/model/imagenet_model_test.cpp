#include "model/imagenet_model.h"

#include <ATen/ops/from_blob.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <fstream>
#include <random>
#include <regex>
#include <set>

#include "common/error.h"
#include "labels/label.h"
#include "tensor/safetensors.h"

namespace pga::model {
namespace {

using LabelSet = std::set<std::string>;

constexpr const char* kLabelTablePath = SOURCE_DIR "/models/imagenet.tsv";
constexpr int kClassCount = 21841;

// The weights are unaligned, as in a mapped file, and are overwritten once the model is loaded.
Model make_model(const std::vector<float>& weights, std::vector<float> biases,
                 const std::filesystem::path& table_path) {
  std::vector<char> file(1 + weights.size() * sizeof(float));
  std::memcpy(&file[1], weights.data(), file.size() - 1);
  const int64_t class_count = std::ssize(biases);
  Safetensors tensors;
  tensors.tensors["head.fc.weight"] =
      at::from_blob(&file[1], {class_count, std::ssize(weights) / class_count}, at::kFloat);
  tensors.tensors["head.fc.bias"] = at::from_blob(biases.data(), {class_count}, at::kFloat);
  Model model = load_imagenet_model(tensors, {.backbone = "convnext-tiny"}, table_path);
  std::ranges::fill(file, 0);
  std::ranges::fill(biases, 0);
  return model;
}

const std::vector<std::string>& get_table_lines() {
  static const std::vector<std::string> lines = [] {
    std::vector<std::string> result;
    std::ifstream file(kLabelTablePath);
    for (std::string line; std::getline(file, line);) {
      if (!line.starts_with('#')) result.push_back(line);
    }
    return result;
  }();
  return lines;
}

Model make_uniform_model() {
  return make_model(std::vector<float>(kClassCount), std::vector<float>(kClassCount),
                    kLabelTablePath);
}

// The labels for a network output with these class probabilities.
LabelSet annotate_distribution(const std::map<std::string, float>& probabilities) {
  std::vector<float> biases(kClassCount, -40);
  for (const auto& [id, probability] : probabilities) {
    const auto line = std::ranges::lower_bound(get_table_lines(), id);
    EXPECT_TRUE(line->starts_with(id)) << id;
    biases[line - get_table_lines().begin()] = std::log(probability);
  }
  const Model model = make_model(std::vector<float>(kClassCount), biases, kLabelTablePath);
  LabelSet labels;
  for (const auto& scored : model.annotate(std::vector{1.0F}, std::nullopt)) {
    labels.insert(scored.label);
  }
  return labels;
}

LabelSet annotate_class(const std::string& id) {
  return annotate_distribution({{id, 1}});
}

std::string get_load_sqlstate(int class_count, const std::filesystem::path& table_path) {
  try {
    make_model(std::vector<float>(class_count), std::vector<float>(class_count), table_path);
  } catch (const Error& error) {
    return error.sqlstate();
  }
  return "none";
}

TEST(ImagenetModel, ScoresAreSumsOfTheSoftmax) {
  const std::string table_path =
      testing::TempDir() + "imagenet-" + std::to_string(getpid()) + ".tsv";
  std::ofstream(table_path) << "# a notice\nn1\tpoodle\tdog\nn2\tdog\nn3\nn4\tcat\n";
  constexpr size_t kFeatureCount = 768;
  std::mt19937 random(1);
  std::normal_distribution<float> normal;
  std::vector<float> weights(4 * kFeatureCount);
  std::vector<float> features(kFeatureCount);
  std::ranges::generate(weights, [&] { return 0.03F * normal(random); });
  std::ranges::generate(features, [&] { return normal(random); });
  const std::vector<float> biases = {0.5, -0.5, 0, 1};
  const Model model = make_model(weights, biases, table_path);
  std::filesystem::remove(table_path);

  std::vector<double> odds(biases.begin(), biases.end());
  for (size_t i = 0; i < weights.size(); ++i) {
    odds[i / kFeatureCount] += weights[i] * features[i % kFeatureCount];
  }
  for (double& value : odds) value = std::exp(value);
  const double total = odds[0] + odds[1] + odds[2] + odds[3];
  ASSERT_EQ(model.get_vocabulary(), (std::vector<std::string>{"poodle", "dog", "cat"}));
  const std::vector<float> scores = model.compute_scores(features);
  EXPECT_NEAR(scores[0], odds[0] / total, 1e-3);
  EXPECT_NEAR(scores[1], (odds[0] + odds[1]) / total, 1e-3);
  EXPECT_NEAR(scores[2], odds[3] / total, 1e-3);
}

TEST(ImagenetModel, RejectsAMissingOrMismatchedTable) {
  EXPECT_EQ(get_load_sqlstate(kClassCount, SOURCE_DIR "/models/absent.tsv"), "58P01");
  EXPECT_EQ(get_load_sqlstate(1000, kLabelTablePath), "XX001");
}

TEST(ImagenetModel, AClassImpliesItsCommonHypernyms) {
  EXPECT_EQ(annotate_class("n02089232"), (LabelSet{"dachshund", "dog", "mammal", "animal"}));
  EXPECT_EQ(annotate_class("n02134084"), (LabelSet{"polar bear", "bear", "mammal", "animal"}));
}

TEST(ImagenetModel, LabelsHaveTheirCommonMeaning) {
  EXPECT_TRUE(annotate_class("n04128499").contains("boat"));      // sailboat
  EXPECT_TRUE(annotate_class("n12454159").contains("flower"));    // tulip
  EXPECT_TRUE(annotate_class("n04592741").contains("airplane"));  // wing
  EXPECT_TRUE(annotate_class("n02071294").contains("whale"));     // killer whale
  EXPECT_FALSE(annotate_class("n02069701").contains("whale"));    // bottlenose dolphin
  EXPECT_FALSE(annotate_class("n03793489").contains("mouse"));    // computer mouse
}

TEST(ImagenetModel, UncertainClassesSumToTheirGroup) {
  const LabelSet labels = annotate_distribution({{"n02089232", 0.2},
                                                 {"n02088364", 0.2},
                                                 {"n02099601", 0.2},
                                                 {"n02110958", 0.2},
                                                 {"n02109525", 0.2}});
  EXPECT_TRUE(labels.contains("dog"));
  EXPECT_FALSE(labels.contains("dachshund"));
}

TEST(ImagenetModel, AUniformDistributionGivesNoLabels) {
  EXPECT_TRUE(make_uniform_model().annotate(std::vector{1.0F}, std::nullopt).empty());
}

TEST(ImagenetModel, EveryPersonClassHasOnlyTheLabelPerson) {
  int person_count = 0;
  for (const std::string& line : get_table_lines()) {
    // WordNet keeps its nouns for people together, after those for imaginary beings.
    if (line < "n096" || line >= "n114") continue;
    EXPECT_EQ(line.substr(9), "\tperson");
    ++person_count;
  }
  EXPECT_GT(person_count, 2800);
  EXPECT_EQ(annotate_class("n02474777"), LabelSet{"person"});  // Homo sapiens, filed under primates
}

TEST(ImagenetModel, LabelsAreDistinctAndNeitherAbstractNorOffensive) {
  const std::regex forbidden(
      R"(^(entity|artifact|instrumentality|organism|placental|chordate|vertebrate|true cat)$)"
      R"(|\b(bitch|bastard|ass|cock|negro|kaffir|hottentot|squaw|gypsy|jewfish|golliwog)\b)");
  const Model model = make_uniform_model();
  LabelSet keys;
  for (const std::string& label : model.get_vocabulary()) {
    const std::string key = labels::make_checked_key(label);
    EXPECT_TRUE(keys.insert(key).second) << label;
    EXPECT_FALSE(std::regex_search(key, forbidden)) << label;
  }
  EXPECT_GT(keys.size(), 10000);
}

}  // namespace
}  // namespace pga::model
