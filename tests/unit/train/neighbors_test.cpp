#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "support/expect_error.h"
#include "support/synthetic_tables.h"
#include "train/methods/neighbors/reference_sampling.h"

namespace pga::train {
namespace {

TEST(ReferenceSampling, KeepsAllExamplesOfARareLabel) {
  const Table table = make_noisy_table(1000, {0.6, 0.01}, 0.1F, 1);
  const TrainingSet set = make_builder(table).build(1);
  const model::NeighborIndex index = build_neighbor_index(sample_references(set, 60, 0), 2, {});
  EXPECT_EQ(index.size(), 60);
  EXPECT_EQ(index.get_rows_with_label(1).size(), set.label_counts[1]);
  EXPECT_GT(index.get_rows_with_label(2).size(), 15);

  const model::Model model = train(table, {.method = "2pknn", .neighbors = {.max_examples = 60}});
  EXPECT_EQ(model.get_head().save().tensors.at("references.features").get_row_count(), 60);
  EXPECT_GT(evaluate(model, make_noisy_table(500, {0.6, 0.05}, 0.1F, 2), std::nullopt).f1, 0.95);
}

TEST(NeighborMethods, NoisyFeaturesLowerTheSharpnessUnlessItIsSet) {
  const Table table = make_noisy_table(400, {0.5, 0.5}, 0.6F, 1);
  const auto select_sharpness = [&](const TrainOptions& options) {
    return nlohmann::json::parse(train(table, options).get_summary())["settings"]["sharpness"];
  };
  EXPECT_LT(select_sharpness({.method = "mbrm"}), 16);
  EXPECT_EQ(select_sharpness({.method = "mbrm", .neighbors = {.sharpness = 16}}), 16);
}

TEST(NeighborHeadFile, IndicesAndCountsAreValidated) {
  const auto file = model::ModelFile::parse(
      train(make_single_label_table(6, 3, 1), {.method = "jec"}).serialize());
  const auto is_rejected = [&](const char* tensor, size_t row, float value) {
    model::ModelFile corrupted = file;
    corrupted.tensors.at(tensor)[row][0] = value;
    return fails_with([&] { model::Model::parse(corrupted.serialize()); }, "22P03", "out of range");
  };
  for (const float value : {-1.0F, 0.5F, 1e30F}) {
    EXPECT_TRUE(is_rejected("references.labels", 0, value));
    EXPECT_TRUE(is_rejected("references.labels", 1, value));
    EXPECT_TRUE(is_rejected("head.settings", 0, value));
  }
  EXPECT_TRUE(is_rejected("references.labels", 0, 6));
  EXPECT_TRUE(is_rejected("references.labels", 1, 3));
  EXPECT_TRUE(is_rejected("head.settings", 0, 0));
}

}  // namespace
}  // namespace pga::train
