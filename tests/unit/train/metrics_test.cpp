#include "train/validation/evaluator.h"

#include "support/expect_error.h"
#include "support/synthetic_tables.h"

namespace pga::train {
namespace {

// Twelve rows and six labels with many tied scores, a row with no label and a label on no row.
EvaluationReport compute_tied_report() {
  const Strings names{"a", "b", "c", "d", "e", "f"};
  const std::vector<std::vector<int>> true_labels{
      {0, 2}, {1}, {}, {0, 1, 2, 3, 4}, {4}, {2, 3}, {0}, {1, 4}, {3}, {0, 3, 4}, {2}, {1, 2}};
  const model::DecisionRule rule =
      model::DecisionRule::from_thresholds(std::vector<float>(names.size()));
  const auto score_row = [&](size_t index) {
    ScoredRow row{.true_labels = true_labels[index]};
    for (size_t label = 0; label < names.size(); ++label) {
      row.scores.push_back(
          static_cast<float>((3 * index * index + 5 * label * label + index * label + index) % 7) /
          8);
    }
    row.predicted_labels = rule.select_labels(row.scores, 2);
    return row;
  };
  return compute_metrics(names, true_labels.size(), score_row, {});
}

// The expected values come from the scikit-learn calls in docs/reference/training.md.
TEST(Metrics, AgreeWithScikitLearn) {
  constexpr double kTolerance = 1e-9;
  const EvaluationReport report = compute_tied_report();
  EXPECT_EQ(report.images, 12);
  EXPECT_EQ(report.labels, 5);
  EXPECT_EQ(report.n_plus, 3);
  EXPECT_NEAR(report.precision, 0.1952380952, kTolerance);
  EXPECT_NEAR(report.recall, 0.24, kTolerance);
  EXPECT_NEAR(report.f1, 0.2153172867, kTolerance);
  EXPECT_NEAR(report.image_precision, 0.2083333333, kTolerance);
  EXPECT_NEAR(report.image_recall, 0.1575757576, kTolerance);
  EXPECT_NEAR(report.image_f1, 0.1794340925, kTolerance);
  EXPECT_NEAR(report.map, 0.3164444444, kTolerance);
  EXPECT_NEAR(report.hamming_loss, 0.4861111111, kTolerance);
  EXPECT_NEAR(report.one_error, 0.6666666667, kTolerance);
  EXPECT_NEAR(report.coverage, 5, kTolerance);
  EXPECT_NEAR(report.ranking_loss, 0.6608796296, kTolerance);
  EXPECT_NEAR(report.ranking_average_precision, 0.4423611111, kTolerance);

  const LabelReport& b = report.per_label.at(1);
  EXPECT_EQ(std::tie(b.label, b.support, b.predicted, b.correct), std::tuple("b", 4, 6, 2));
  EXPECT_NEAR(b.f1, 0.4, kTolerance);
  EXPECT_NEAR(b.average_precision, 0.3666666667, kTolerance);
}

TEST(Metrics, MatchLabelsByKeyAndCountUnknownOnesAsFalseNegatives) {
  const EvaluationReport report =
      evaluate(make_echo_model({"Cat", "dog", "eel"}),
               {{{0.9F, 0.2F, 0.1F}, {" CAT", "cat", "yak"}}, {{0.3F, 0.8F, 0.1F}, {"Dog"}}}, 1);
  ASSERT_EQ(report.per_label.size(), 3);
  EXPECT_EQ(report.per_label[0].label, "Cat");
  EXPECT_EQ(report.per_label[0].support, 1);
  EXPECT_EQ(report.per_label[2].label, "yak");
  EXPECT_DOUBLE_EQ(report.per_label[2].average_precision, 0.5);
  EXPECT_DOUBLE_EQ(report.recall, 2.0 / 3);
  EXPECT_DOUBLE_EQ(report.image_recall, 0.75);
  EXPECT_DOUBLE_EQ(report.hamming_loss, 1.0 / 8);
  EXPECT_DOUBLE_EQ(report.coverage, (4 + 1) / 2.0);
}

TEST(Metrics, ThresholdsMayPredictNothing) {
  const EvaluationReport report = evaluate(
      make_echo_model({"a", "b"}), {{{0.9F, 0.2F}, {"a"}}, {{0.1F, 0.1F}, {}}}, std::nullopt);
  EXPECT_EQ(to_json(report),
            R"({"coverage":0.5,"f1":1.0,"hamming_loss":0.0,"image_f1":1.0,"image_precision":1.0,)"
            R"("image_recall":1.0,"images":2,"labels":1,"map":1.0,"n_plus":1,"one_error":0.5,)"
            R"("per_label":[{"average_precision":1.0,"correct":1,"f1":1.0,"label":"a",)"
            R"("precision":1.0,"predicted":1,"recall":1.0,"support":1}],"precision":1.0,)"
            R"("ranking_average_precision":1.0,"ranking_loss":0.0,"recall":1.0})");
}

TEST(Metrics, RejectATableWithoutLabelsAndANegativeTopK) {
  const model::Model model = make_echo_model({"a"});
  EXPECT_TRUE(fails_with([&] { evaluate(model, {}, 5); }, "22023", "no labels"));
  EXPECT_TRUE(fails_with([&] { evaluate(model, {{{1}, {}}}, 5); }, "22023", "no labels"));
  EXPECT_TRUE(fails_with([&] { evaluate(model, {}, -1); }, "22023", "top_k"));
}

}  // namespace
}  // namespace pga::train
