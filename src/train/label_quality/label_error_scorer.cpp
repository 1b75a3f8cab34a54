#include "train/label_quality/label_error_scorer.h"

#include <algorithm>

namespace pga::train {
namespace {

// The floor of the estimated error rates, so that the few errors of a clean table stand out.
constexpr double kMinErrorRate = 0.05;
// A competing label has weight 1 if this fraction of the rows predicted as it carry the label.
constexpr double kFullConfusionRate = 0.3;

// Whether the labels are mutually exclusive on more than 90% of the rows.
bool is_single_label(const TrainingSet& set, const TrainOptions& options) {
  constexpr size_t kRowsPerException = 10;
  const size_t exception_count = std::ranges::count_if(set.examples, [](const Example& row) {
    return row.labels.size() > 1 || !row.rejected.empty();
  });
  return !options.has_partial_labels() && exception_count * kRowsPerException < set.examples.size();
}

double compute_posterior(double error_weight, double correct_weight) {
  return error_weight > 0 ? error_weight / (error_weight + correct_weight) : 0;
}

}  // namespace

LabelErrorScorer::LabelErrorScorer(const TrainingSet& set, const OutOfFoldMargins& sample,
                                   const TrainOptions& options, const TrainContext& context)
    : set_(set), informative_(sample.informative), confusion_(set.vocabulary.size()) {
  CalibrationFit fit = fit_calibration(sample, set, context);
  calibration_ = std::move(fit.calibration);
  noise_ = {.missing_rate = std::max(fit.noise.missing_rate, kMinErrorRate),
            .wrong_rate = std::max(fit.noise.wrong_rate, kMinErrorRate)};
  if (is_single_label(set, options)) estimate_confusion(sample);
}

void LabelErrorScorer::estimate_confusion(const OutOfFoldMargins& sample) {
  std::vector<double> prediction_counts(confusion_.size());
  for (size_t row = 0; row < sample.rows.size(); ++row) {
    const std::span margins = sample.margins[row];
    const auto predicted = static_cast<int>(std::ranges::max_element(margins) - margins.begin());
    const std::vector<int>& labels = sample.rows[row]->labels;
    ++prediction_counts[predicted];
    if (labels.size() == 1 && labels.front() != predicted && informative_[labels.front()]) {
      ++confusion_[labels.front()][predicted];
    }
  }
  for (ConfusionWeights& weights : confusion_) {
    for (auto& [competitor, weight] : weights) {
      weight = std::min(weight / prediction_counts[competitor] / kFullConfusionRate, 1.0);
    }
  }
}

void LabelErrorScorer::append_errors(const Example& row, std::vector<float> margins,
                                     std::vector<LabelError>& errors) const {
  calibration_.apply(margins);
  const std::span<const float> probabilities = margins;

  // For each competitor, the weight of the hypothesis that it is the row's true label.
  std::vector<double> confusion(probabilities.size());
  double total_confusion = 0;
  if (row.labels.size() == 1) {
    for (const auto& [competitor, weight] : confusion_[row.labels.front()]) {
      confusion[competitor] = weight * probabilities[competitor];
      total_confusion += confusion[competitor];
    }
  }
  for (int label = 0; label < std::ssize(probabilities); ++label) {
    if (!informative_[label]) continue;
    const bool is_listed = std::ranges::binary_search(row.labels, label);
    const double probability = probabilities[label];
    double error_probability = 0;
    if (is_listed) {
      const double random_error =
          noise_.wrong_rate * set_.get_prevalence(label) * (1 - probability);
      error_probability = compute_posterior(
          random_error / (1 - noise_.missing_rate) + total_confusion, probability);
    } else {
      const bool is_rejected = std::ranges::binary_search(row.rejected, label);
      const double error_rate = is_rejected ? noise_.wrong_rate : noise_.missing_rate;
      error_probability = compute_posterior(error_rate * probability, 1 - probability);
      if (confusion[label] > 0) {
        error_probability =
            std::max(error_probability,
                     confusion[label] / (total_confusion + probabilities[row.labels.front()]));
      }
    }
    if (is_listed || error_probability >= kMinErrorProbability) {
      errors.push_back({&row, label, is_listed, static_cast<float>(error_probability)});
    }
  }
}

}  // namespace pga::train
