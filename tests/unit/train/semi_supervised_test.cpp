#include <tbb/global_control.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "model/word_index.h"
#include "support/expect_error.h"
#include "support/synthetic_tables.h"
#include "train/train_model.h"

namespace pga::train {
namespace {

constexpr auto kWordMethods = std::to_array<MethodId>({"mkl_lsr", "mkl_svm", "co_training"});

// Each row has one of four labels. Its words determine the label, but its features are noisy.
Table make_tagged_table(int row_count, int labelled_count, int seed) {
  std::mt19937 random(seed);
  Table table;
  for (int row = 0; row < row_count; ++row) {
    TrainingRow& added = table.emplace_back(make_noisy_row({row % 4}, 0.4F, random));
    added.is_labelled = row < labelled_count;
    if (!added.is_labelled) added.labels.clear();
  }
  return table;
}

double compute_image_only_map(const model::Model& model) {
  Table test = make_tagged_table(400, 400, 99);
  for (TrainingRow& row : test) row.words.clear();
  return evaluate(model, test, 1).map;
}

TrainingResult train_weak(const Table& table, const std::string& options) {
  const RowReader read_rows = [&](const auto& consume) {
    for (const TrainingRow& row : table) {
      consume(std::array{
          TrainingRow{.features = row.features, .is_labelled = false, .words = row.words}});
    }
  };
  return train_from_rows(read_rows, make_test_feature_spec(), parse_train_options(options, "weak"),
                         {});
}

TEST(WordIndex, MatchesLikeLabelsAndTokenizesOtherText) {
  const model::WordIndex index({"Night sky", "sky", "Café", "2024"});
  EXPECT_EQ(index.find_indices(Strings{" NIGHT SKY"}), std::vector{0});
  EXPECT_EQ(index.find_indices(Strings{"#sky, CAFE\u0301 (2024)", "sky"}), (std::vector{1, 2, 3}));
  EXPECT_TRUE(index.find_indices(Strings{"", "skyline", std::string(5000, 'a')}).empty());
}

TEST(TrainingSetBuilder, SeparatesUnlabelledRowsAndSelectsFrequentWords) {
  const Table table{
      {.features = {1}, .group = "g", .is_labelled = false, .words = {"Sea", "sun", " "}},
      {.features = {2}, .labels = {"a"}, .words = {"sea", "once"}},
      {.features = {3},
       .labels = {"a"},
       .group = "g",
       .words = {"sea", "sun", "sun", std::string(5000, 'a')}}};
  const TrainingSet set = make_builder(table).build(2);
  EXPECT_EQ(set.words, (Strings{"sea", "sun"}));
  ASSERT_EQ(set.unlabelled.size(), 1);
  EXPECT_EQ(set.unlabelled[0].words, (std::vector{0, 1}));
  EXPECT_EQ(set.examples.at(set.unlabelled[0].group).words, (std::vector{0, 1}));
}

TEST(SemiSupervised, UnlabelledRowsWithWordsImproveAnImageOnlyModel) {
  const Table table = make_tagged_table(300, 8, 1);
  const double without_words = compute_image_only_map(train(table, {.method = "self_training"}));
  for (const MethodId method : kWordMethods) {
    const model::Model model = train(table, {.method = method});
    EXPECT_FALSE(model.get_head().reads_words());
    EXPECT_GT(compute_image_only_map(model), without_words + 0.05) << method->name;
  }
}

TEST(SemiSupervised, IsIndependentOfRowOrderAndThreadCount) {
  for (const MethodId method : kWordMethods) {
    Table table = make_tagged_table(60, 12, 1);
    const TrainOptions options{.method = method, .kernel = {.rank = 30}};
    const std::string bytes = train(table, options).serialize();
    std::ranges::shuffle(table, std::mt19937(1));
    const tbb::global_control one_thread(tbb::global_control::max_allowed_parallelism, 1);
    EXPECT_EQ(train(table, options).serialize(), bytes) << method->name;
  }
}

TEST(SemiSupervised, WordsAndUnlabelledDuplicatesDoNotLeakIntoValidation) {
  Table table = make_tagged_table(80, 80, 1);
  const Table noise = make_noisy_table(80, {}, 1, 2);
  for (size_t row = 0; row < noise.size(); ++row) {
    table[row].features = noise[row].features;
    table.push_back(
        {.features = noise[row].features, .is_labelled = false, .words = table[row].words});
  }
  for (const MethodId method : kWordMethods) {
    const auto summary = nlohmann::json::parse(train(table, {.method = method}).get_summary());
    EXPECT_EQ(summary["images"], 160);
    EXPECT_LT(summary["held_out"]["map"], 0.4) << method->name;
  }
}

TEST(SemiSupervised, RequiresWordsThatRowsShare) {
  Table table = make_tagged_table(8, 8, 1);
  for (size_t row = 0; row < table.size(); ++row) table[row].words = {std::to_string(row)};
  EXPECT_TRUE(fails_with([&] { train(table, {.method = "mkl"}); }, "22000", "no word"));
}

TEST(Mkl, ReadsWordsAndFallsBackToImages) {
  const model::Model model =
      model::Model::parse(train(make_tagged_table(120, 120, 1), {.method = "mkl"}).serialize());
  Table test = make_tagged_table(200, 200, 2);
  EXPECT_GT(evaluate(model, test, std::nullopt).f1, 0.99);
  EXPECT_EQ(model.compute_scores(test[0].features, Strings{"unheard of"}),
            model.compute_scores(test[0].features));

  for (TrainingRow& row : test) row.words.clear();
  const model::Model image_only = train(make_tagged_table(120, 120, 1), {.method = "kernel"});
  EXPECT_NEAR(evaluate(model, test, std::nullopt).f1, evaluate(image_only, test, std::nullopt).f1,
              0.05);
}

TEST(Weak, LearnsTheClassesAndReportsThoseThatNoRowHas) {
  Table table = make_tagged_table(300, 300, 1);
  for (size_t row = 0; row < table.size(); ++row) {
    if (row % 3 > 0) table[row].words.push_back(table[row].labels[0]);
    if (row % 10 == 0) table[row].words.clear();
  }
  const TrainingResult result = train_weak(
      table, R"({"classes": ["LABEL 0", "label 0", "label 1", "label 2", "label 3", "unicorn"]})");
  EXPECT_EQ(result.model.get_vocabulary(), (Strings{"LABEL 0", "label 1", "label 2", "label 3"}));
  EXPECT_EQ(result.omitted_labels, Strings{"unicorn"});
  EXPECT_GT(compute_image_only_map(result.model), 0.85);
}

}  // namespace
}  // namespace pga::train
