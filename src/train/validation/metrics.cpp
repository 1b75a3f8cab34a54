#include "train/validation/metrics.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace pga::train {
namespace {

double divide_or_zero(auto numerator, auto denominator) {
  return denominator > 0 ? static_cast<double>(numerator) / static_cast<double>(denominator) : 0;
}

double compute_f1(double precision, double recall) {
  return divide_or_zero(2 * precision * recall, precision + recall);
}

class RunningMean {
 public:
  void add(double value) {
    sum_ += value;
    ++count_;
  }
  double get_mean() const { return divide_or_zero(sum_, count_); }

 private:
  double sum_ = 0;
  int64_t count_ = 0;
};

// The ranks of the positives among all scores of one row or one label. It stores only the
// positives. As in scikit-learn, tied scores all take the worst rank among them.
class PositiveRanks {
 public:
  struct Metrics {
    double average_precision = 1;
    int64_t max_rank = 0;
    int64_t misordered_pair_count = 0;
  };

  explicit PositiveRanks(std::vector<float> positive_scores)
      : positives_(std::move(positive_scores)), bin_counts_(positives_.size()) {
    std::ranges::sort(positives_, std::greater());
  }

  // Must be called with every score, including those of the positives.
  void add(float score) {
    if (positives_.empty() || score < positives_.back()) return;
    ++bin_counts_[std::ranges::lower_bound(positives_, score, std::greater()) - positives_.begin()];
  }

  Metrics compute_ranking_metrics() const {
    Metrics metrics;
    RunningMean precision;
    for (size_t i = 0; i < positives_.size(); ++i) {
      metrics.max_rank += bin_counts_[i];
      const int64_t positives_up_to_rank =
          std::ranges::upper_bound(positives_, positives_[i], std::greater()) - positives_.begin();
      precision.add(divide_or_zero(positives_up_to_rank, metrics.max_rank));
      metrics.misordered_pair_count += metrics.max_rank - positives_up_to_rank;
    }
    if (!positives_.empty()) metrics.average_precision = precision.get_mean();
    return metrics;
  }

 private:
  std::vector<float> positives_;  // Descending.
  // Element i counts the scores that are at least positives_[i] and below positives_[i - 1].
  std::vector<int64_t> bin_counts_;
};

// The example-based metrics, which are means over rows.
class RowMetrics {
 public:
  void add(const ScoredRow& row, int64_t correct_count) {
    const int64_t label_count = std::ssize(row.scores);
    const int64_t true_count = std::ssize(row.true_labels);
    const int64_t predicted_count = std::ssize(row.predicted_labels);
    if (predicted_count > 0) precision_.add(divide_or_zero(correct_count, predicted_count));
    if (true_count > 0) recall_.add(divide_or_zero(correct_count, true_count));
    hamming_loss_.add(
        divide_or_zero(predicted_count + true_count - 2 * correct_count, label_count));
    const auto top_label = std::ranges::max_element(row.scores) - row.scores.begin();
    one_error_.add(std::ranges::contains(row.true_labels, top_label) ? 0 : 1);

    std::vector<float> positive_scores;
    positive_scores.reserve(row.true_labels.size());
    for (const int label : row.true_labels) positive_scores.push_back(row.scores[label]);
    PositiveRanks ranks(std::move(positive_scores));
    for (const float score : row.scores) ranks.add(score);
    const PositiveRanks::Metrics metrics = ranks.compute_ranking_metrics();
    coverage_.add(static_cast<double>(metrics.max_rank));
    ranking_loss_.add(
        divide_or_zero(metrics.misordered_pair_count, true_count * (label_count - true_count)));
    average_precision_.add(metrics.average_precision);
  }

  void write_to(EvaluationReport& report) const {
    report.image_precision = precision_.get_mean();
    report.image_recall = recall_.get_mean();
    report.image_f1 = compute_f1(report.image_precision, report.image_recall);
    report.hamming_loss = hamming_loss_.get_mean();
    report.one_error = one_error_.get_mean();
    report.coverage = coverage_.get_mean();
    report.ranking_loss = ranking_loss_.get_mean();
    report.ranking_average_precision = average_precision_.get_mean();
  }

 private:
  RunningMean precision_;
  RunningMean recall_;
  RunningMean hamming_loss_;
  RunningMean one_error_;
  RunningMean coverage_;
  RunningMean ranking_loss_;
  RunningMean average_precision_;
};

// Completes the reports of the labels that occur in the rows, and macro-averages them.
void write_label_metrics(std::vector<LabelReport> labels, EvaluationReport& report) {
  std::erase_if(labels, [](const LabelReport& label) { return label.support == 0; });
  std::ranges::sort(labels, {}, &LabelReport::label);
  RunningMean precision;
  RunningMean recall;
  RunningMean average_precision;
  for (LabelReport& label : labels) {
    label.precision = divide_or_zero(label.correct, label.predicted);
    label.recall = divide_or_zero(label.correct, label.support);
    label.f1 = compute_f1(label.precision, label.recall);
    precision.add(label.precision);
    recall.add(label.recall);
    average_precision.add(label.average_precision);
    if (label.correct > 0) ++report.n_plus;
  }
  report.labels = std::ssize(labels);
  report.precision = precision.get_mean();
  report.recall = recall.get_mean();
  report.f1 = compute_f1(report.precision, report.recall);
  report.map = average_precision.get_mean();
  report.per_label = std::move(labels);
}

}  // namespace

EvaluationReport compute_metrics(std::span<const std::string> label_names, size_t row_count,
                                 const std::function<ScoredRow(size_t row)>& score_row,
                                 const TrainContext& context) {
  std::vector<LabelReport> labels(label_names.size());
  std::vector<std::vector<float>> positive_scores(labels.size());
  RowMetrics row_metrics;
  for (size_t index = 0; index < row_count; ++index) {
    context.report_progress(divide_or_zero(index, 2 * row_count));
    const ScoredRow row = score_row(index);
    int64_t correct_count = 0;
    for (const int label : row.predicted_labels) ++labels[label].predicted;
    for (const int label : row.true_labels) {
      const int64_t match_count = std::ranges::count(row.predicted_labels, label);
      ++labels[label].support;
      labels[label].correct += match_count;
      correct_count += match_count;
      positive_scores[label].push_back(row.scores[label]);
    }
    row_metrics.add(row, correct_count);
  }

  std::vector<PositiveRanks> ranks;
  ranks.reserve(labels.size());
  for (std::vector<float>& scores : positive_scores) ranks.emplace_back(std::move(scores));
  for (size_t index = 0; index < row_count; ++index) {
    context.report_progress(divide_or_zero(row_count + index, 2 * row_count));
    const ScoredRow row = score_row(index);
    for (size_t label = 0; label < labels.size(); ++label) ranks[label].add(row.scores[label]);
  }
  for (size_t label = 0; label < labels.size(); ++label) {
    labels[label].label = label_names[label];
    labels[label].average_precision = ranks[label].compute_ranking_metrics().average_precision;
  }

  EvaluationReport report{.images = static_cast<int64_t>(row_count)};
  row_metrics.write_to(report);
  write_label_metrics(std::move(labels), report);
  return report;
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(LabelReport, label, support, predicted, correct,
                                                  precision, recall, f1, average_precision)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(EvaluationReport, images, labels, precision,
                                                  recall, f1, n_plus, image_precision, image_recall,
                                                  image_f1, map, hamming_loss, one_error, coverage,
                                                  ranking_loss, ranking_average_precision,
                                                  per_label)

std::string to_json(const EvaluationReport& report) {
  return nlohmann::json(report).dump();
}

}  // namespace pga::train
