#include <tbb/global_control.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "support/expect_error.h"
#include "support/model_corruption.h"
#include "support/synthetic_tables.h"
#include "train/trainer.h"

namespace pga::train {
namespace {

struct MethodAndOptions {
  MethodId method;
  const char* options = "{}";
};

class EveryMethod : public testing::TestWithParam<MethodAndOptions> {
 protected:
  TrainOptions options_ = parse_train_options(GetParam().options, GetParam().method);
};

INSTANTIATE_TEST_SUITE_P(
    Methods, EveryMethod,
    testing::Values(MethodAndOptions{"svm"}, MethodAndOptions{"svm", R"({"squared": false})"},
                    MethodAndOptions{"logistic"}, MethodAndOptions{"blend"},
                    MethodAndOptions{"blend", R"({"rank": 20})"}, MethodAndOptions{"kernel"},
                    MethodAndOptions{"kernel", R"({"rank": 20})"}, MethodAndOptions{"siamese"},
                    MethodAndOptions{"2pknn"}, MethodAndOptions{"jec"}, MethodAndOptions{"mbrm"},
                    MethodAndOptions{"mkl"}, MethodAndOptions{"mkl_lsr"},
                    MethodAndOptions{"mkl_svm"}, MethodAndOptions{"self_training"},
                    MethodAndOptions{"co_training"},
                    MethodAndOptions{"mean_vector", R"({"sparse_coding": false})"}));

TEST_P(EveryMethod, IsIndependentOfRowOrderAndThreadCount) {
  Table table = make_noisy_table(60, {0.5, 0.3, 0.2}, 0.3F, 1);
  for (size_t row = 0; row < 20; ++row) table[row].group = std::to_string(row % 7);
  const model::Model model = train(table, options_);
  EXPECT_EQ(model::Model::parse(model.serialize()).compute_scores(table[0].features),
            model.compute_scores(table[0].features));

  std::ranges::shuffle(table, std::mt19937(1));
  const tbb::global_control one_thread(tbb::global_control::max_allowed_parallelism, 1);
  EXPECT_EQ(train(table, options_).serialize(), model.serialize());
}

TEST_P(EveryMethod, LearnsFromTwoImagesPerLabelAndFromOneGroup) {
  const Table test = make_single_label_table(30, 3, 2);
  EXPECT_EQ(evaluate(train(make_single_label_table(6, 3, 1), options_), test, std::nullopt).f1, 1);

  Table table = make_single_label_table(30, 3, 1);
  for (TrainingRow& row : table) row.group = "all";
  const model::Model model = model::Model::parse(train(table, options_).serialize());
  EXPECT_NE(model.get_summary().find("\"held_out\":null"), std::string::npos);
  EXPECT_EQ(evaluate(model, test, std::nullopt).f1, 1);
}

TEST_P(EveryMethod, ASingleRowOrLabelGivesAValidModel) {
  options_.min_examples = 1;
  EXPECT_EQ(model::Model::parse(train(make_single_label_table(1, 1, 1), options_).serialize())
                .get_vocabulary(),
            Strings{"label 0"});
  const model::Model model = train(make_noisy_table(60, {0.4}, 0.1F, 1), options_);
  EXPECT_EQ(evaluate(model, make_noisy_table(100, {0.4}, 0.1F, 2), std::nullopt).hamming_loss, 0);
}

TEST_P(EveryMethod, DuplicatesDoNotLeakIntoValidation) {
  // The labels are independent of the features, so they can only be memorized.
  const Table originals = make_noisy_table(20, {}, 1, 1);
  Table table;
  for (size_t row = 0; row < 100; ++row) {
    table.push_back({originals[row % 20].features, {make_label_name(static_cast<int>(row % 2))}});
    table.back().words = {"any"};
  }
  EXPECT_LT(nlohmann::json::parse(train(table, options_).get_summary())["held_out"]["map"], 0.8);
}

TEST_P(EveryMethod, ValidatesEveryTensorShapeInItsFile) {
  expect_shapes_are_validated(train(make_single_label_table(6, 3, 1), options_));
}

TEST_P(EveryMethod, ReportsProgressAndCanBeCancelled) {
  const Table table = make_single_label_table(60, 3, 1);
  std::vector<double> reports;
  const TrainingSet set = make_builder(table).build(1);
  const FeatureSpec feature_spec = make_test_feature_spec();
  prepare_candidate({set, feature_spec, options_},
                    TrainContext([&](double fraction) { reports.push_back(fraction); }));
  EXPECT_TRUE(std::ranges::is_sorted(reports));
  EXPECT_LE(reports.back(), 1);

  const TrainContext cancel([](double fraction) {
    if (fraction > 0) throw Error(sqlstate::kQueryCanceled, "stop");
  });
  EXPECT_TRUE(
      fails_with([&] { prepare_candidate({set, feature_spec, options_}, cancel); }, "57014"));
}

TEST(MethodRegistry, EveryDescriptorHasATrainerWithOneEntryPoint) {
  for (const MethodDescriptor& descriptor : kMethodDescriptors) {
    const Trainer trainer = get_trainer(parse_method(descriptor.name));
    EXPECT_NE(trainer.prepare != nullptr, trainer.train != nullptr) << descriptor.name;
    // Only an encoder can read a feature map.
    EXPECT_EQ(trainer.train_encoder != nullptr, descriptor.input_layer != InputLayer::kRequested)
        << descriptor.name;
  }
}

TEST(MacroF1, RaisesF1WithoutChangingTheScores) {
  std::vector prevalences(kFeatureCount, 0.015);
  std::fill_n(prevalences.begin(), 5, 0.35);
  const Table table = make_noisy_table(1200, prevalences, 0.45F, 1);
  const Table test = make_noisy_table(1500, prevalences, 0.45F, 2);
  TrainOptions options{.method = "logistic", .regularization = 3, .top_k = 3, .balance = 0};
  const model::Model baseline = train(table, options);
  options.balance = 1;
  options.optimize = RuleObjective::kMacroF1;
  const model::Model fitted = train(table, options);
  EXPECT_GT(evaluate(fitted, test, 3).f1, evaluate(baseline, test, 3).f1 + 0.02);
  EXPECT_EQ(fitted.compute_scores(test[0].features), baseline.compute_scores(test[0].features));
}

TEST(Auto, SelectsTheOnlyMethodThatCanLearnTheLabels) {
  const Table table = make_xor_table(80, 1);
  const Table test = make_xor_table(80, 2);
  const model::Model model = train(table, {.method = "auto"});
  const auto summary = nlohmann::json::parse(model.get_summary());
  EXPECT_EQ(summary["method"], "kernel");
  EXPECT_EQ(summary["comparison"].size(), 5);
  EXPECT_EQ(summary["comparison"][0]["method"], "kernel");
  EXPECT_LT(summary["comparison"][2]["map"], 0.9);
  EXPECT_EQ(model.compute_scores(test[0].features),
            train(table, {.method = "kernel"}).compute_scores(test[0].features));
  EXPECT_EQ(evaluate(model, test, 1).one_error, 0);
}

TEST(Auto, RequiresRowsToHoldOut) {
  Table table = make_single_label_table(30, 3, 1);
  for (TrainingRow& row : table) row.group = "all";
  EXPECT_TRUE(fails_with([&] { train(table, {.method = "auto"}); }, "22000", "held out"));
}

}  // namespace
}  // namespace pga::train
