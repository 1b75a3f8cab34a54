#include "train/methods/zero_shot/zero_shot.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

#include "common/error.h"
#include "common/unicode.h"
#include "model/heads/dense_head.h"
#include "tensor/vector_ops.h"
#include "train/methods/zero_shot/label_embeddings.h"

namespace pga::train {
namespace {

// A label's logit is kLogitsPerCosine (cosine - kEvenOddsCosine), minus kCompetitorWeight times the
// same term of the best other label if that is positive. These values suit siglip-base on scenes,
// objects and species alike.
constexpr float kLogitsPerCosine = 53;
constexpr float kEvenOddsCosine = 0.132F;
constexpr float kCompetitorWeight = 0.45F;

// The priors of the mixture of a label's logits.
struct Gaussian {
  double mean;
  double variance;
};
constexpr Gaussian kPositivePrior{4, 4.8};
constexpr Gaussian kNegativePrior{-6, 5.3};
constexpr double kPriorRowCount = 10;
constexpr double kPriorPrevalence = 0.1;
// Unlabelled rows cannot justify a boundary outside this range.
constexpr double kMinBoundaryLogit = -1;
constexpr double kMaxBoundaryLogit = 3;
// The positive component also contains images that only resemble the label.
constexpr double kThresholdOffset = 1;
constexpr int kEmIterations = 20;

std::unique_ptr<model::Head> make_zero_shot_head(const ZeroShotSpec& spec,
                                                 const TextEmbedder& embedder) {
  std::vector<TextEmbedding> embeddings = embed_centered(spec.descriptions, embedder);
  for (size_t label = 0; label < embeddings.size(); ++label) {
    // Unnormalized, a rare word would outscore a common one, because it is further from the mean.
    if (normalize_l2(embeddings[label]) > 0) continue;
    throw Error(sqlstate::kInvalidParameterValue,
                "the backbone knows no word of label " + quote_excerpt(spec.labels[label]),
                "Give it a description in English.");
  }
  const size_t feature_count = embeddings.front().size();
  const std::vector<float> zeros(embeddings.size());
  return std::make_unique<model::DenseHead>(
      model::DenseNetwork{std::vector<float>(feature_count),
                          {{stack_embeddings(embeddings, feature_count), zeros}}},
      model::Calibration{.breakpoint = kEvenOddsCosine,
                         .lower_slope = kLogitsPerCosine,
                         .upper_slope = kLogitsPerCosine,
                         .competitor_weight = kCompetitorWeight * kLogitsPerCosine,
                         .intercepts = zeros});
}

// Fits a mixture of two Gaussians to one label's logits by expectation-maximization. Returns a
// probability slightly above the boundary at which both components are equally probable.
float fit_mixture_threshold(std::span<const float> logits) {
  double boundary = 0;
  double slope = 1;
  const auto row_count = static_cast<double>(logits.size());
  for (int iteration = 0; iteration < kEmIterations; ++iteration) {
    double positive_count = 0;
    double positive_sum = kPriorRowCount * kPositivePrior.mean;
    double negative_sum = kPriorRowCount * kNegativePrior.mean;
    double negative_square_sum =
        negative_sum * kNegativePrior.mean + kPriorRowCount * kNegativePrior.variance;
    for (const double logit : logits) {
      const double responsibility = model::sigmoid(slope * (logit - boundary));
      positive_count += responsibility;
      positive_sum += responsibility * logit;
      negative_sum += (1 - responsibility) * logit;
      negative_square_sum += (1 - responsibility) * logit * logit;
    }
    const double negative_count = row_count - positive_count + kPriorRowCount;
    const double negative_mean = negative_sum / negative_count;
    const double positive_mean = positive_sum / (positive_count + kPriorRowCount);
    const double variance =
        std::midpoint(negative_square_sum / negative_count - negative_mean * negative_mean,
                      kPositivePrior.variance);
    const double prevalence =
        (positive_count + kPriorRowCount * kPriorPrevalence) / (row_count + kPriorRowCount);
    slope = std::max(positive_mean - negative_mean, 1.0) / variance;
    boundary = std::clamp(
        std::midpoint(negative_mean, positive_mean) + std::log(1 / prevalence - 1) / slope,
        kMinBoundaryLogit, kMaxBoundaryLogit);
  }
  return static_cast<float>(
      model::sigmoid(std::min(boundary + kThresholdOffset, kMaxBoundaryLogit)));
}

}  // namespace

model::Model build_zero_shot_model(const ZeroShotSpec& spec, const RowReader& read_rows,
                                   const FeatureSpec& feature_spec, const SamplingOptions& options,
                                   const TrainContext& context) {
  const size_t label_count = spec.labels.size();
  std::unique_ptr<model::Head> head = make_zero_shot_head(spec, context.get_text_embedder());
  std::vector<std::vector<float>> logits_by_label(label_count);
  read_rows([&](std::span<const TrainingRow> rows) {
    for (const TrainingRow& row : rows) {
      model::check_feature_count(row.features.size(), head->get_feature_count(), feature_spec);
      const std::vector<float> probabilities = head->predict(row.features);
      for (size_t label = 0; label < label_count; ++label) {
        logits_by_label[label].push_back(model::kLogitsPerMargin *
                                         model::probability_to_margin(probabilities[label]));
      }
    }
  });

  const size_t image_count = logits_by_label.front().size();
  std::vector thresholds(label_count, 0.5F);
  for (size_t label = 0; image_count > 0 && label < label_count; ++label) {
    context.report_progress(static_cast<double>(label) / static_cast<double>(label_count));
    // Makes the sums independent of the order of the rows.
    std::ranges::sort(logits_by_label[label]);
    thresholds[label] = fit_mixture_threshold(logits_by_label[label]);
  }
  const nlohmann::json summary = {
      {"method", "names"},     {"backbone", feature_spec.backbone},
      {"images", image_count}, {"labels", label_count},
      {"held_out", nullptr},   {"settings", nlohmann::json::parse(pga::to_json(options))}};
  return {feature_spec, spec.labels, model::DecisionRule::from_thresholds(std::move(thresholds)),
          std::move(head), summary.dump()};
}

}  // namespace pga::train
