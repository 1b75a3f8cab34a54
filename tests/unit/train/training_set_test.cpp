#include "train/data/training_set.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "support/expect_error.h"
#include "support/synthetic_tables.h"
#include "train/validation/folds.h"

namespace pga::train {
namespace {

TrainingSet build_set(const Table& table, int min_examples = 1) {
  return make_builder(table).build(min_examples, LabelNoiseModel::kMissing);
}

TEST(TrainingSetBuilder, MergesSpellingsUnderTheMostFrequent) {
  const TrainingSet set = build_set({{{1}, {"DOG", "dog", " ", ""}},
                                     {{2}, {" Dog ", "cafe\u0301"}},
                                     {{3}, {"Dog", "caf\u00e9"}},
                                     {{4}, {"caf\u00e9"}},
                                     {{5}, {}}});
  EXPECT_EQ(set.vocabulary, (Strings{"Dog", "caf\u00e9"}));
  EXPECT_EQ(set.label_counts, (std::vector<int64_t>{3, 3}));
  EXPECT_EQ(set.examples.size(), 5);
}

TEST(TrainingSetBuilder, OmitsRareLabelsButKeepsTheirRows) {
  const TrainingSet set = build_set({{{1}, {"a", "b"}}, {{2}, {"b"}}, {{3}, {"c", "c"}}}, 2);
  EXPECT_EQ(set.vocabulary, Strings{"b"});
  EXPECT_EQ(set.omitted_labels, (Strings{"a", "c"}));
  EXPECT_EQ(std::ranges::count(set.examples, std::vector{0}, &Example::labels), 2);
  EXPECT_EQ(set.examples.size(), 3);
}

TEST(TrainingSetBuilder, KeepsRejectionsWithoutCountingThem) {
  const TrainingSet set = build_set({{.features = {1}, .labels = {"b"}, .rejected = {"never", "A"}},
                                     {.features = {2}, .rejected = {"B", "A"}},
                                     {.features = {3}, .labels = {"a"}, .rejected = {"B"}}});
  EXPECT_EQ(set.vocabulary, (Strings{"a", "b"}));
  EXPECT_EQ(set.label_counts, (std::vector<int64_t>{1, 1}));
  EXPECT_EQ(set.omitted_labels, Strings{"never"});
  std::set<std::vector<int>> rejected;
  for (const Example& row : set.examples) rejected.insert(row.rejected);
  EXPECT_EQ(rejected, (std::set<std::vector<int>>{{0}, {0, 1}, {1}}));
}

TEST(TrainingSetBuilder, RejectsInvalidInput) {
  EXPECT_TRUE(fails_with([] { build_set({}); }, "22023", "no labels"));
  EXPECT_TRUE(fails_with([] { build_set({{{1}, {" "}}}); }, "22023", "no labels"));
  EXPECT_TRUE(fails_with([] { build_set({{{1}, {"a"}}}, 2); }, "22023", "at least 2"));
  EXPECT_TRUE(
      fails_with([] { build_set({{{1}, {"a"}}, {{1, 2}, {"a"}}}); }, "22000", "same number"));
  EXPECT_TRUE(fails_with([] { build_set({{{NAN}, {"a"}}}); }, "22000", "finite"));
  EXPECT_TRUE(
      fails_with([] { build_set({{{1}, {std::string(2000, 'a')}}}); }, "54000", "too long"));
}

TEST(TrainingSetBuilder, GroupsRowsByDigestFeaturesAndGroup) {
  const TrainingSet set = build_set({{{1}, {"chain"}, "x"},
                                     {{2}, {"chain"}, "y", "album"},
                                     {{3}, {"alone"}, "album", "x"},
                                     {{4}, {"chain"}, "z", "album"},
                                     {{4}, {"chain"}, "x"}});
  std::map<std::string, std::set<size_t>> groups;
  for (const Example& row : set.examples) groups[set.vocabulary[row.labels[0]]].insert(row.group);
  EXPECT_EQ(groups["chain"].size(), 1);
  EXPECT_NE(groups["chain"], groups["alone"]);
}

TEST(TrainingSetBuilder, PackingPreservesFeaturesAtAnyScale) {
  for (const float scale : {0.0F, 1e-20F, 1.0F, 1e20F}) {
    const std::vector<float> features{-3 * scale, 0.001F * scale, 2.5F * scale};
    std::vector<float> unpacked(features.size());
    PackedFeatures(features).unpack(unpacked);
    for (size_t i = 0; i < features.size(); ++i) {
      EXPECT_NEAR(unpacked[i], features[i], 3 * scale / 65'000);
    }
  }
}

TEST(Folds, HoldOutEveryRowOnceAndNeverSplitAGroup) {
  for (int seed = 0; seed < 10; ++seed) {
    Table table = make_noisy_table(120, {0.5, 0.2, 0.05}, 1, seed);
    std::mt19937 random(seed);
    for (TrainingRow& row : table) row.group = std::to_string(random() % 30);
    const TrainingSet set = build_set(table);

    std::multiset<const Example*> held_out;
    for (const Fold& fold : make_folds(set, 1000, seed)) {
      EXPECT_EQ(fold.training.size() + fold.held_out.size(), table.size());
      for (const Example* row : fold.held_out) {
        held_out.insert(row);
        EXPECT_EQ(std::ranges::count(fold.training, row->group, &Example::group), 0);
      }
    }
    for (const Example& row : set.examples) EXPECT_EQ(held_out.count(&row), 1);
  }
}

TEST(Folds, NeverHoldOutBothExamplesOfALabel) {
  const TrainingSet set = build_set(make_single_label_table(40, 20, 1));
  const std::vector<Fold> folds = make_folds(set, 1000, 0);
  ASSERT_EQ(folds.size(), 5);
  for (const Fold& fold : folds) {
    std::set<int> trained;
    for (const Example* row : fold.training) trained.insert(row->labels[0]);
    EXPECT_EQ(trained.size(), 20);
  }
}

TEST(Folds, ALargeTableGetsOneBoundedFold) {
  const TrainingSet set = build_set(make_single_label_table(1000, 4, 1));
  const std::vector<Fold> folds = make_folds(set, 50, 0);
  ASSERT_EQ(folds.size(), 1);
  EXPECT_EQ(folds[0].held_out.size(), 50);
}

TEST(Folds, NeverHoldOutAGroupWithMostRows) {
  Table table = make_single_label_table(100, 2, 1);
  for (size_t row = 10; row < table.size(); ++row) table[row].group = "giant";
  const TrainingSet set = build_set(table);
  const std::vector<Fold> folds = make_folds(set, 1000, 0);
  ASSERT_FALSE(folds.empty());
  for (const Fold& fold : folds) EXPECT_GE(fold.training.size(), 90);
}

}  // namespace
}  // namespace pga::train
