#include "train/train_model.h"

#include <algorithm>
#include <cmath>

#include "support/expect_error.h"
#include "support/synthetic_tables.h"

namespace pga::train {
namespace {

// Five frequent labels, then five rare ones.
Table make_skewed_table(int row_count, float noise, int seed) {
  return make_noisy_table(row_count, {0.5, 0.4, 0.3, 0.3, 0.2, 0.04, 0.03, 0.03, 0.02, 0.02}, noise,
                          seed);
}

double get_summary_value(const model::Model& model, const std::string& name) {
  const std::string summary = model.get_summary();
  const std::string key = "\"" + name + "\":";
  return std::stod(summary.substr(summary.find(key) + key.size()));
}

TEST(Wrsvm, IsAccurateAndCalibrated) {
  const model::Model model = train(make_skewed_table(1000, 0.35F, 1));
  const Table test = make_skewed_table(2000, 0.35F, 2);
  const EvaluationReport report = evaluate(model, test, std::nullopt);
  EXPECT_GT(report.image_f1, 0.8);
  EXPECT_NEAR(get_summary_value(model, "image_f1"), report.image_f1, 0.04);
  EXPECT_NEAR(get_summary_value(model, "map"), report.map, 0.1);  // Rare labels have 20 examples.

  constexpr int kBinCount = 4;
  std::vector<double> scores(kBinCount), correct_counts(kBinCount), counts(kBinCount);
  for (const TrainingRow& row : test) {
    for (const auto& [label, score] : model.annotate(row.features, 99)) {
      const int bin = std::min(static_cast<int>(score * kBinCount), kBinCount - 1);
      scores[bin] += score;
      correct_counts[bin] += static_cast<double>(std::ranges::count(row.labels, label));
      ++counts[bin];
    }
  }
  for (int bin = 0; bin < kBinCount; ++bin) {
    EXPECT_NEAR(correct_counts[bin] / counts[bin], scores[bin] / counts[bin], 0.07) << bin;
  }
}

TEST(Wrsvm, BalanceFindsMoreRareLabels) {
  const Table table = make_skewed_table(1000, 0.5F, 1);
  const Table test = make_skewed_table(2000, 0.5F, 2);
  const auto compute_rare_recall = [&](double balance) {
    const model::Model model = train(table, {.regularization = 2, .top_k = 3, .balance = balance});
    const EvaluationReport report = evaluate(model, test, 3);
    double sum = 0;
    for (size_t label = 5; label < 10; ++label) sum += report.per_label[label].recall;
    return sum / 5;
  };
  EXPECT_GT(compute_rare_recall(1), compute_rare_recall(0) + 0.05);
}

TEST(Wrsvm, IsIndependentOfRowOrder) {
  Table table = make_noisy_table(200, {0.5, 0.3, 0.1}, 0.3F, 1);
  for (size_t row = 0; row < 50; ++row) table[row].group = std::to_string(row % 7);
  table.push_back({table[0].features, {"LABEL 2"}});
  const std::string bytes = train(table).serialize();
  std::ranges::shuffle(table, std::mt19937(1));
  EXPECT_EQ(train(table).serialize(), bytes);
  EXPECT_NE(train(table, {.seed = 1}).compute_scores(table[0].features),
            model::Model::parse(bytes).compute_scores(table[0].features));
}

TEST(Wrsvm, RoundTripsThroughAModelFile) {
  const Table table = make_single_label_table(20, 4, 1);
  const model::Model model = train(table, {.regularization = 1, .linear = {.hidden = 8}});
  const model::Model parsed = model::Model::parse(model.serialize());
  EXPECT_EQ(parsed.compute_scores(table[0].features), model.compute_scores(table[0].features));
  EXPECT_EQ(parsed.get_summary(), model.get_summary());
  EXPECT_EQ(parsed.serialize(), model.serialize());
}

TEST(Wrsvm, LearnsFromTwoImagesPerLabel) {
  Table table = make_single_label_table(6, 3, 1);
  table[0].labels.emplace_back("once");
  const TrainingResult result = train_model(make_builder(table), make_test_feature_spec(), {}, {});
  EXPECT_EQ(result.omitted_labels, Strings{"once"});
  EXPECT_EQ(evaluate(result.model, make_single_label_table(30, 3, 2), std::nullopt).f1, 1);
}

TEST(Wrsvm, LearnsFromOneImagePerLabelIfAllowed) {
  const model::Model model = train(make_single_label_table(4, 4, 1), {.min_examples = 1});
  EXPECT_EQ(evaluate(model, make_single_label_table(40, 4, 2), std::nullopt).f1, 1);
}

TEST(Wrsvm, ASingleRowGivesAValidModel) {
  const model::Model model = train(make_single_label_table(1, 1, 1), {.min_examples = 1});
  EXPECT_EQ(model::Model::parse(model.serialize()).get_vocabulary(), Strings{"label 0"});
}

TEST(Wrsvm, ASingleLabelCanBeAbsent) {
  const model::Model model = train(make_noisy_table(60, {0.4}, 0.1F, 1));
  EXPECT_EQ(evaluate(model, make_noisy_table(100, {0.4}, 0.1F, 2), std::nullopt).hamming_loss, 0);
}

TEST(Wrsvm, ALabelOnEveryRowIsAlwaysPredicted) {
  for (const std::vector<double>& prevalences : {std::vector{1.0}, {1.0, 0.5}}) {
    const model::Model model = train(make_noisy_table(30, prevalences, 0.1F, 1));
    EXPECT_EQ(evaluate(model, make_noisy_table(50, prevalences, 0.1F, 2), std::nullopt).f1, 1);
  }
}

TEST(Wrsvm, OneGroupLeavesNothingToHoldOut) {
  Table table = make_single_label_table(30, 3, 1);
  for (TrainingRow& row : table) row.group = "all";
  const model::Model model = model::Model::parse(train(table).serialize());
  EXPECT_NE(model.get_summary().find("\"held_out\":null"), std::string::npos);
  EXPECT_EQ(evaluate(model, make_single_label_table(30, 3, 2), std::nullopt).f1, 1);
}

TEST(Wrsvm, GroupsThatCoincideWithLabelsDoNotBiasTheCalibration) {
  Table table = make_single_label_table(60, 6, 1);
  for (TrainingRow& row : table) row.group = row.labels[0];
  const model::Model model = train(table);
  EXPECT_EQ(get_summary_value(model, "recall"), 0);
  EXPECT_EQ(evaluate(model, make_single_label_table(30, 6, 2), std::nullopt).f1, 1);
}

TEST(Wrsvm, DuplicatesDoNotLeakIntoValidation) {
  // The labels are independent of the features, so they can only be memorized.
  const Table originals = make_noisy_table(20, {}, 1, 1);
  Table table;
  for (size_t row = 0; row < 100; ++row) {
    table.push_back({originals[row % 20].features, {make_label_name(static_cast<int>(row % 2))}});
  }
  EXPECT_LT(get_summary_value(train(table), "map"), 0.8);
}

TEST(Wrsvm, AHiddenLayerLearnsWhatALinearOneCannot) {
  const auto compute_error = [&](int hidden) {
    const model::Model model =
        train(make_xor_table(120, 1), {.regularization = 1, .linear = {.hidden = hidden}});
    return evaluate(model, make_xor_table(120, 2), 1).one_error;
  };
  EXPECT_GT(compute_error(0), 0.2);
  EXPECT_EQ(compute_error(32), 0);
}

TEST(Wrsvm, ExtremeOptionsStillGiveAValidModel) {
  const Table table = make_single_label_table(24, 3, 1);
  for (const char* options :
       {R"({"regularization": 1e-4, "hidden": 16, "ranking_weight": 100, "frequency_weight": 1})",
        R"({"regularization": 1e-4, "frequency_weight": 0, "balance": 100, "top_k": 1})",
        R"({"regularization": 1e4})"}) {
    const model::Model model =
        model::Model::parse(train(table, parse_train_options(options)).serialize());
    EXPECT_EQ(evaluate(model, table, 1).one_error, 0) << options;
  }
}

TEST(Wrsvm, ReportsProgressAndCanBeCancelled) {
  const Table table = make_skewed_table(300, 0.3F, 1);
  std::vector<double> reports;
  train_model(make_builder(table), make_test_feature_spec(), {},
              TrainContext([&](double fraction) { reports.push_back(fraction); }));
  EXPECT_TRUE(std::ranges::is_sorted(reports));
  EXPECT_EQ(reports.front(), 0);
  EXPECT_EQ(reports.back(), 1);

  const TrainContext cancel([](double fraction) {
    if (fraction > 0) throw Error(sqlstate::kQueryCanceled, "stop");
  });
  EXPECT_TRUE(fails_with(
      [&] { train_model(make_builder(table), make_test_feature_spec(), {}, cancel); }, "57014"));
}

}  // namespace
}  // namespace pga::train
