#include "model/model.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>

#include "model/heads/neighbor_index.h"
#include "model/model_file.h"
#include "support/echo_model.h"
#include "support/expect_error.h"

namespace pga::model {
namespace {

using Strings = std::vector<std::string>;
using Indices = std::vector<int>;

Strings get_label_names(const std::vector<labels::ScoredLabel>& labels) {
  Strings names;
  for (const labels::ScoredLabel& label : labels) names.push_back(label.label);
  return names;
}

TEST(Model, AnnotatesByThresholdOrTopK) {
  const Model model = make_echo_model({"a", "b", "c"});
  const std::vector scores{0.5F, 0.2F, 0.9F};
  EXPECT_EQ(get_label_names(model.annotate(scores, std::nullopt)), (Strings{"c", "a"}));
  EXPECT_EQ(get_label_names(model.annotate(scores, 1)), Strings{"c"});
  EXPECT_EQ(get_label_names(model.annotate(scores, 99)), (Strings{"c", "a", "b"}));
  EXPECT_EQ(get_label_names(model.annotate(scores, 0)), Strings{});
  EXPECT_TRUE(fails_with([&] { model.annotate(scores, -1); }, "22023", "top_k"));
  EXPECT_TRUE(fails_with([&] { model.annotate({}, 1); }, "22000", "expects 3 features"));
  EXPECT_TRUE(fails_with([&] { model.serialize(); }, "0A000", "built-in"));
}

TEST(Model, ScoresArePositiveAndAtMostOne) {
  const Model model = make_echo_model({"a", "b", "c"});
  for (const float score : model.compute_scores(std::vector{0.0F, NAN, 1.5F})) {
    EXPECT_TRUE(std::isnormal(score) && score > 0 && score <= 1) << score;
  }
}

TEST(DecisionRule, GainsApplyOnlyBetweenTheMinAndAcceptProbabilities) {
  const DecisionRule rule{.gains = {1, 1, 1000},
                          .costs = {0, 0, 0},
                          .min_probability = 0.01F,
                          .accept_probability = 0.5F};
  EXPECT_EQ(rule.select_labels(std::vector{0.9F, 0.4F, 0.1F}, 2), (Indices{0, 2}));
  EXPECT_EQ(rule.select_labels(std::vector{0.9F, 0.6F, 0.1F}, 2), (Indices{0, 1}));
  EXPECT_EQ(rule.select_labels(std::vector{0.9F, 0.006F, 0.005F}, 2), (Indices{0, 1}));
  EXPECT_EQ(rule.select_labels(std::vector{0.1F, 0.3F, 0.2F}, 1), Indices{1});
}

TEST(FindNearest, IsStableAndSkipsExcludedRows) {
  const Indices rows{0, 1, 2, 3, 4};
  const std::vector similarities{0.5F, kExcludedSimilarity, 0.9F, 0.5F, -1.0F};
  EXPECT_EQ(find_nearest(rows, similarities, 2), (Indices{2, 0}));
  EXPECT_EQ(find_nearest(rows, similarities, 9), (Indices{2, 0, 3, 4}));
}

Matrix make_matrix(const std::vector<std::vector<float>>& rows) {
  Matrix matrix(rows.size(), rows[0].size());
  for (size_t row = 0; row < rows.size(); ++row) std::ranges::copy(rows[row], matrix[row].begin());
  return matrix;
}

// Built from the documented format, because files of version 1 must stay readable.
ModelFile make_version_1_file() {
  return {
      .metadata = {{"head", "dense"},
                   {"recipe", R"({"backbones":[{"layer":"pooled","name":"resnet18",)"
                              R"("weights_sha256":"0123abcd"}],"preprocessing":1})"},
                   {"vocabulary", R"(["cat","dog"])"},
                   {"summary", R"({"backbone":"resnet18","held_out":null,"images":9,"labels":2,)"
                               R"("method":"wrsvm","settings":{}})"}},
      .tensors = {{"head.centre", make_matrix({{1, 1}})},
                  {"head.0.weights", make_matrix({{1, 0}, {0, 1}, {-1, 0}})},
                  {"head.0.biases", make_matrix({{0, 0.2F, 0}})},
                  {"head.1.weights", make_matrix({{0, 1, 7}, {-1, 0, 7}})},
                  {"head.1.biases", make_matrix({{0, -0.4F}})},
                  {"calibration.curve", make_matrix({{-0.5F, 4, 2, 1}})},
                  {"calibration.intercepts", make_matrix({{-1, 0.5F}})},
                  {"rule.thresholds", make_matrix({{0.5F, 0.5F}})},
                  {"rule.gains", make_matrix({{1, 1}})},
                  {"rule.costs", make_matrix({{0, 0}})},
                  {"rule.band", make_matrix({{0.01F, 0.5F}})}}};
}

TEST(ModelFile, ReadsAndWritesVersion1) {
  const std::string bytes = make_version_1_file().serialize();
  const Model model = Model::parse(bytes);
  EXPECT_EQ(model.get_feature_spec(), make_test_feature_spec());
  EXPECT_EQ(model.serialize(), bytes);
  // (4, 5) becomes (0.6, 0.8), then (0.6, 1, 0), then the margins (1, -1) and the logits (2, -3).
  const std::vector<float> scores = model.compute_scores(std::vector{4.0F, 5.0F});
  EXPECT_NEAR(scores[0], 1 / (1 + std::exp(-2)), 1e-6);
  EXPECT_NEAR(scores[1], 1 / (1 + std::exp(3)), 1e-6);
}

testing::AssertionResult is_rejected(const std::function<void(ModelFile&)>& corrupt,
                                     std::string_view expected_sqlstate,
                                     std::string_view expected_message) {
  ModelFile file = make_version_1_file();
  corrupt(file);
  return fails_with([&] { Model::parse(file.serialize()); }, expected_sqlstate, expected_message);
}

auto replace_text(const char* key, std::string old_text, std::string new_text) {
  return [key, old_text = std::move(old_text), new_text = std::move(new_text)](ModelFile& file) {
    std::string& text = file.metadata.at(key);
    text.replace(text.find(old_text), old_text.size(), new_text);
  };
}

TEST(ModelFile, RejectsInvalidMetadata) {
  const std::string deeply_nested = std::string(1000, '[') + std::string(1000, ']');
  const std::string oversized_map = R"(],"map":{"side":1024,"channels":9999,"class_token":false})";
  EXPECT_TRUE(is_rejected(replace_text("vocabulary", "dog", " CAT"), "22P03", "repeated"));
  EXPECT_TRUE(is_rejected(replace_text("vocabulary", "dog", " "), "22P03", "blank"));
  EXPECT_TRUE(is_rejected(replace_text("vocabulary", "dog", "\\u0000"), "22P03", "NUL"));
  EXPECT_TRUE(is_rejected(replace_text("vocabulary", "\"dog\"", "3"), "22P03", "malformed"));
  EXPECT_TRUE(is_rejected(replace_text("vocabulary", R"("cat","dog")", ""), "22P03", "no labels"));
  EXPECT_TRUE(is_rejected(replace_text("recipe", "resnet18", "../x"), "22P03", "recipe"));
  EXPECT_TRUE(is_rejected(replace_text("recipe", "]", oversized_map), "22P03", "recipe"));
  EXPECT_TRUE(is_rejected(replace_text("summary", "{}", deeply_nested), "22P03", "nested"));
  EXPECT_TRUE(
      is_rejected(replace_text("summary", "{}", std::string(1 << 17, ' ')), "22P03", "too long"));
  EXPECT_TRUE(is_rejected(replace_text("summary", ":2", ":3"), "22P03", "summary"));
  EXPECT_TRUE(is_rejected(replace_text("summary", ":9", ":\"many\""), "22P03", "summary"));
  EXPECT_TRUE(is_rejected(replace_text("summary", "null", "{}"), "22P03", "summary"));
}

TEST(ModelFile, RejectsInvalidTensors) {
  for (const auto& entry : make_version_1_file().tensors) {
    const std::string& name = entry.first;
    SCOPED_TRACE(name);
    const Matrix wider(entry.second.get_row_count(), entry.second.get_column_count() + 1);
    EXPECT_TRUE(is_rejected([&](auto& file) { file.tensors.erase(name); }, "22P03", "tensor"));
    EXPECT_TRUE(is_rejected([&](auto& file) { file.tensors[name] = wider; }, "22P03", "shape"));
    EXPECT_TRUE(
        is_rejected([&](auto& file) { file.tensors[name][0][0] = NAN; }, "22P03", "finite"));
  }
  EXPECT_TRUE(is_rejected([](auto& file) { file.tensors["rule.thresholds"][0][1] = 2; }, "22P03",
                          "threshold 2"));
}

TEST(ModelFile, RejectsUnsupportedFeatures) {
  EXPECT_TRUE(is_rejected(replace_text("head", "dense", "forest"), "0A000", "forest"));
  EXPECT_TRUE(is_rejected(replace_text("recipe", "pooled", "stage3/max"), "0A000", "features"));
  EXPECT_TRUE(is_rejected(replace_text("recipe", "}]", R"(,"crop":1}])"), "0A000", "features"));
  EXPECT_TRUE(
      is_rejected([](auto& file) { file.tensors["extra"] = Matrix(1, 1); }, "0A000", "extra"));

  std::string bytes = make_version_1_file().serialize();
  const std::string_view version_key = R"("version":")";
  bytes[bytes.find(version_key) + version_key.size()] = '2';
  EXPECT_TRUE(fails_with([&] { Model::parse(bytes); }, "0A000", "format version \"2\""));
}

TEST(ModelFile, CorruptedBytesAreRejectedOrGiveValidScores) {
  const std::string valid_bytes = make_version_1_file().serialize();
  for (size_t size = 0; size < valid_bytes.size(); size += 13) {
    EXPECT_TRUE(fails_with([&] { Model::parse(valid_bytes.substr(0, size)); }, "22P03")) << size;
  }
  std::mt19937 random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    std::string bytes = valid_bytes;
    char& byte = bytes[random() % bytes.size()];
    byte = static_cast<char>(byte ^ (1 << (random() % 8)));
    try {
      for (const auto& label : Model::parse(bytes).annotate(std::vector{4.0F, 5.0F}, 1)) {
        EXPECT_TRUE(label.score > 0 && label.score <= 1);
      }
    } catch (const Error& error) {
      EXPECT_TRUE(error.sqlstate() == "22P03" || error.sqlstate() == "0A000") << error.what();
    }
  }
}

}  // namespace
}  // namespace pga::model
