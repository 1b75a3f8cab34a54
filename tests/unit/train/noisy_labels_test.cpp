#include <gtest/gtest.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "support/synthetic_tables.h"
#include "train/label_quality/active_learning.h"
#include "train/label_quality/label_errors.h"

namespace pga::train {
namespace {

constexpr auto kPartialLabelMethods =
    std::to_array<MethodId>({"wrsvm", "svm", "logistic", "kernel"});

// A row's key is its index, and so is its digest unless it has one.
RowReader make_keyed_reader(const Table& table,
                            const std::function<void(TrainingRow&, int)>& edit = {}) {
  return [&table, edit](const auto& consume) {
    for (int index = 0; index < std::ssize(table); ++index) {
      TrainingRow row = table[index];
      row.key = std::to_string(index);
      if (row.digest.empty()) row.digest = row.key;
      row.words.clear();
      if (edit) edit(row, index);
      consume({&row, 1});
    }
  };
}

Table make_overlapping_table(int seed) {
  return make_noisy_table(600, std::vector(4, 0.25), 0.3F, seed);
}

Table drop_half_of_labels(Table table) {
  std::mt19937 random(1);
  for (TrainingRow& row : table)
    std::erase_if(row.labels, [&](auto&) { return random() % 2 == 0; });
  return table;
}

nlohmann::json parse_summary(const model::Model& model) {
  return nlohmann::json::parse(model.get_summary());
}

TEST(PartialLabels, EachMethodEstimatesTheMissingRateAndGainsF1) {
  const Table halved = drop_half_of_labels(make_overlapping_table(1));
  for (const MethodId method : kPartialLabelMethods) {
    const model::Model baseline = train(halved, {.method = method, .regularization = 3});
    const model::Model model =
        train(halved, {.method = method, .regularization = 3, .absent = AbsentLabels::kUnknown});
    EXPECT_NEAR(parse_summary(model)["missing_share"], 0.5, 0.1) << method->name;
    EXPECT_GT(evaluate(model, make_overlapping_table(2), {}).f1,
              evaluate(baseline, make_overlapping_table(2), {}).f1)
        << method->name;
  }
}

TEST(PartialLabels, CompleteLabelsAreFoundComplete) {
  const Table test = make_overlapping_table(2);
  const model::Model model = train(make_overlapping_table(1), {.absent = AbsentLabels::kUnknown});
  EXPECT_LT(parse_summary(model)["missing_share"], 0.06);
  EXPECT_NEAR(evaluate(model, test, {}).f1, evaluate(train(make_overlapping_table(1)), test, {}).f1,
              0.02);
}

TEST(PartialLabels, ARejectionOutweighsAnUnlistedLabelOnlyWithTheOption) {
  std::mt19937 random(1);
  Table unlisted = make_single_label_table(60, 3, 1);
  Table rejecting = unlisted;
  for (int i = 0; i < 10; ++i) {
    TrainingRow hard_negative = make_noisy_row({0, 5}, 0.05F, random);
    hard_negative.labels.clear();
    unlisted.push_back(hard_negative);
    hard_negative.rejected = {make_label_name(0)};
    rejecting.push_back(hard_negative);
  }
  EXPECT_EQ(train(unlisted).serialize(), train(rejecting).serialize());
  const std::vector<float> test_features = make_noisy_row({0, 5}, 0.05F, random).features;
  for (const MethodId method : kPartialLabelMethods) {
    const TrainOptions options{
        .method = method, .regularization = 3, .absent = AbsentLabels::kUnknown};
    EXPECT_LT(train(rejecting, options).compute_scores(test_features)[0],
              train(unlisted, options).compute_scores(test_features)[0])
        << method->name;
  }
}

TEST(Suspects, WrongMissingAndWronglyRejectedLabelsComeFirst) {
  Table table = make_noisy_table(200, std::vector(4, 0.3), 0.1F, 1);
  std::mt19937 random(1);
  for (int index = 0; index < 3; ++index) table[index] = make_noisy_row({0, 1}, 0.1F, random);
  table[0].labels.push_back(make_label_name(2));
  table[1].labels = {make_label_name(1)};
  table[2].labels = {make_label_name(0)};
  table[2].rejected = {make_label_name(1)};

  const auto suspects = find_suspects(make_keyed_reader(table), {.max_suspects = 3}, {}).suspects;
  std::set<std::tuple<std::string, std::string, bool>> found;
  for (const Suspect& suspect : suspects) {
    found.emplace(suspect.key, suspect.label, suspect.is_listed);
  }
  EXPECT_EQ(found, (decltype(found){
                       {"0", "label 2", true}, {"1", "label 0", false}, {"2", "label 1", false}}));
  EXPECT_TRUE(std::ranges::is_sorted(suspects, std::greater(), &Suspect::score));
}

TEST(Suspects, ErrorsBetweenTwoClassesAreFound) {
  Table table = make_single_label_table(200, 4, 1);
  for (int index = 0; index < 48; index += 4) table[index].labels = {make_label_name(1)};
  std::set<int> suspected_keys;
  for (const Suspect& suspect : find_suspects(make_keyed_reader(table), {}, {}).suspects) {
    if (suspect.is_listed && suspect.score > 0.5) suspected_keys.insert(std::stoi(suspect.key));
  }
  EXPECT_EQ(suspected_keys, (std::set{0, 4, 8, 12, 16, 20, 24, 28, 32, 36, 40, 44}));
}

TEST(Clicks, TheClickCountDecidesWhetherAPairIsDropped) {
  Table table = make_single_label_table(200, 4, 1);
  for (int index = 0; index < 48; index += 4) table[index].labels = {make_label_name(1)};
  const auto count_dropped = [&](double wrong_pair_clicks) {
    const RowReader rows = make_keyed_reader(table, [&](TrainingRow& row, int index) {
      row.count = index < 48 && index % 4 == 0 ? wrong_pair_clicks : 30;
    });
    const TrainOptions options{.method = "clicks", .regularization = 3};
    return parse_summary(
        train_from_rows(rows, make_test_feature_spec(), options, {}).model)["clicks"]["dropped"];
  };
  EXPECT_EQ(count_dropped(1), 12);
  EXPECT_EQ(count_dropped(1000), 0);
}

TEST(Clicks, IsIndependentOfRowOrder) {
  Table table = make_single_label_table(60, 3, 1);
  for (int index = 0; index < 60; ++index) {
    table[index].digest = "picture " + std::to_string(index);
    if (index % 10 > 0) continue;
    table.push_back(table[index]);
    table.back().labels = {make_label_name((index + 1) % 3)};
  }
  const auto train_and_serialize = [&] {
    return train_from_rows(make_keyed_reader(table), make_test_feature_spec(), {.method = "clicks"},
                           {})
        .model.serialize();
  };
  const std::string first = train_and_serialize();
  std::ranges::reverse(table);
  EXPECT_EQ(train_and_serialize(), first);
}

std::multiset<int> get_suggested_classes(const RowReader& rows, const model::Model* model,
                                         int count) {
  std::multiset<int> classes;
  for (const Suggestion& suggestion : suggest_rows(rows, model, count, {})) {
    classes.insert(std::stoi(suggestion.key) % 6);
  }
  return classes;
}

TEST(Suggestions, DifferFromEachOtherAndFromLabelledRows) {
  const Table table = make_single_label_table(120, 6, 1);
  const RowReader rows =
      make_keyed_reader(table, [](TrainingRow& row, int index) { row.is_labelled = index < 2; });
  EXPECT_EQ(get_suggested_classes(rows, nullptr, 4), (std::multiset{2, 3, 4, 5}));
  EXPECT_EQ(suggest_rows(rows, nullptr, 500, {}).size(), 118);
}

TEST(Suggestions, PreferUncertainRows) {
  Table table = make_single_label_table(120, 6, 1);
  for (int index = 0; index < 120; ++index)
    table[index].features.back() = index % 6 == 4 ? 0.5F : 0;
  const model::Model model = make_echo_model(Strings(kFeatureCount, "any"));
  const RowReader rows =
      make_keyed_reader(table, [](TrainingRow& row, int) { row.is_labelled = false; });
  EXPECT_EQ(get_suggested_classes(rows, &model, 1), std::multiset{4});
}

}  // namespace
}  // namespace pga::train
