#include "train/methods/zero_shot/name_prior.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

#include "model/heads/name_prior_head.h"
#include "tensor/matmul.h"
#include "tensor/vector_ops.h"
#include "train/data/normalization.h"
#include "train/methods/zero_shot/label_embeddings.h"

namespace pga::train {
namespace {

using model::LinearLayer;

constexpr double kInitialStrength = 0.15;
constexpr double kStrengthFactor = 2;
constexpr double kRarityExponent = 0.25;
// A label's d is shrunk towards the mean over all labels, with this pseudo-count.
constexpr double kShrinkageCount = 4;

// The standardized scores z.
struct NameScores {
  LinearLayer layer;  // Computes z from unit-length features.
  Matrix held_out;    // z for the held-out rows, rows x labels.
};

// `embeddings` is labels x features.
NameScores compute_standardized_scores(Matrix embeddings, const ExampleRefs& rows,
                                       const TrainContext& context) {
  constexpr size_t kRowsPerBlock = 1024;
  constexpr float kMinDeviation = 1e-5F;
  const size_t label_count = embeddings.get_row_count();
  NameScores scores{{std::move(embeddings), std::vector<float>(label_count)},
                    {rows.size(), label_count}};
  Matrix& weights = scores.layer.weights;
  const std::vector<float> zero_center(weights.get_column_count());
  for (size_t first = 0; first < rows.size(); first += kRowsPerBlock) {
    context.report_progress(static_cast<double>(first) / static_cast<double>(rows.size()));
    const size_t count = std::min(kRowsPerBlock, rows.size() - first);
    matmul_into(unpack_normalized(std::span(rows).subspan(first, count), zero_center),
                transpose(weights), slice_rows(scores.held_out, first, count));
  }
  std::vector<float> column(rows.size());
  const auto row_count = static_cast<float>(rows.size());
  for (size_t label = 0; label < label_count; ++label) {
    for (size_t row = 0; row < rows.size(); ++row) column[row] = scores.held_out[row][label];
    const float mean = std::accumulate(column.begin(), column.end(), 0.0F) / row_count;
    for (float& value : column) value -= mean;
    const float deviation = std::sqrt(dot(column, column) / row_count);
    const float scale = deviation > kMinDeviation ? 1 / deviation : 0;
    for (size_t row = 0; row < rows.size(); ++row) {
      scores.held_out[row][label] = scale * column[row];
    }
    scale_in_place(weights[label], scale);
    scores.layer.biases[label] = -scale * mean;
  }
  return scores;
}

// The prior's term of the logit, in units of margins.
class NamePrior {
 public:
  NamePrior(const TrainingSet& set, NameScores scores, const TrainContext& context)
      : scores_(std::move(scores)), labels_(set.vocabulary.size()) {
    const LinearLayer& layer = scores_.layer;
    std::vector<float> features(set.get_feature_count());
    for (const Example& row : set.examples) {
      context.check_cancelled();
      row.features.unpack(features);
      normalize_l2(features);
      for (const int label : row.labels) {
        const float z = layer.biases[label] + dot(layer.weights[label], features);
        labels_[label].total.add(z);
        labels_[label].by_group[row.group].add(z);
      }
    }
    const auto label_count = static_cast<double>(labels_.size());
    double geometric_mean_count = 1;
    for (const LabelStatistics& label : labels_) {
      mean_separation_ += label.total.sum / label.total.count / label_count;
      geometric_mean_count *= std::pow(label.total.count, 1 / label_count);
    }
    for (size_t i = 0; i < labels_.size(); ++i) {
      const bool has_embedding = dot(layer.weights[i], layer.weights[i]) > 0;
      if (!has_embedding) continue;
      labels_[i].weight = std::pow(geometric_mean_count / labels_[i].total.count, kRarityExponent) /
                          model::kLogitsPerMargin;
    }
  }

  // Returns the term as a function of unit-length features.
  LinearLayer make_layer(double strength) const {
    LinearLayer layer = scores_.layer;
    for (size_t i = 0; i < labels_.size(); ++i) {
      const double d = estimate_separation(labels_[i].total);
      const auto slope = static_cast<float>(strength * labels_[i].weight * d);
      scale_in_place(layer.weights[i], slope);
      layer.biases[i] = slope * (layer.biases[i] - static_cast<float>(d / 2));
    }
    return layer;
  }

  // Returns the term at strength 1 for the held-out `rows`, each with the d of the other groups.
  Matrix compute_out_of_fold_margins(const ExampleRefs& rows) const {
    Matrix margins = scores_.held_out;
    for (size_t row = 0; row < rows.size(); ++row) {
      for (size_t i = 0; i < labels_.size(); ++i) {
        const LabelStatistics& label = labels_[i];
        ScoreSum others = label.total;
        if (const auto own = label.by_group.find(rows[row]->group); own != label.by_group.end()) {
          others = {others.sum - own->second.sum, others.count - own->second.count};
        }
        const double d = estimate_separation(others);
        margins[row][i] = static_cast<float>(label.weight * d * (margins[row][i] - d / 2));
      }
    }
    return margins;
  }

  std::vector<bool> find_labels_in_several_groups() const {
    std::vector<bool> is_in_several;
    is_in_several.reserve(labels_.size());
    for (const LabelStatistics& label : labels_) is_in_several.push_back(label.by_group.size() > 1);
    return is_in_several;
  }

 private:
  struct ScoreSum {
    double sum = 0;
    double count = 0;

    void add(float z) {
      sum += z;
      ++count;
    }
  };
  struct LabelStatistics {
    ScoreSum total;
    std::map<size_t, ScoreSum> by_group;
    double weight = 0;
  };

  // Returns d.
  double estimate_separation(ScoreSum examples) const {
    const double sum = examples.sum + kShrinkageCount * mean_separation_;
    return std::max(sum / (examples.count + kShrinkageCount), 0.0);
  }

  NameScores scores_;
  std::vector<LabelStatistics> labels_;
  double mean_separation_ = 0;
};

}  // namespace

double add_name_prior(Candidate& candidate, const TrainingSet& set, const TrainContext& context) {
  const ExampleRefs rows = candidate.validation.rows;
  if (rows.empty() || set.vocabulary.size() > kMaxEmbeddedLabels) return 0;
  const std::vector embeddings = embed_centered(set.vocabulary, context.get_text_embedder());
  if (std::ranges::all_of(embeddings, &TextEmbedding::empty)) return 0;
  NameScores scores = compute_standardized_scores(
      stack_embeddings(embeddings, set.get_feature_count()), rows, context.subrange(0, 0.2));
  const NamePrior prior(set, std::move(scores), context.subrange(0.2, 0.2));

  const Matrix prior_margins = prior.compute_out_of_fold_margins(rows);
  OutOfFoldMargins baseline{rows, candidate.validation.probabilities,
                            prior.find_labels_in_several_groups()};
  for (float& value : baseline.margins.get_values()) value = model::probability_to_margin(value);

  TrialRunner trials(context.subrange(0.2, 1), /*progress_per_trial=*/0.3);
  double best_strength = 0;
  const auto try_strength = [&](double strength) {
    const bool is_best = trials.run_trial([&](const TrainContext& trial_context) {
      OutOfFoldMargins combined = baseline;
      add_scaled(combined.margins.get_values(), static_cast<float>(strength),
                 prior_margins.get_values());
      return validate_margins(set, std::move(combined), trial_context);
    });
    if (is_best) best_strength = strength;
    return is_best;
  };
  try_strength(0);
  try_strength(kInitialStrength);
  search_log_scale(kInitialStrength, kStrengthFactor, try_strength);
  if (best_strength == 0) return 0;

  candidate.validation = std::move(trials).take_best();
  candidate.fit = [fit = std::move(candidate.fit), layer = prior.make_layer(best_strength),
                   calibration =
                       candidate.validation.calibration](const TrainContext& fit_context) {
    return std::make_unique<model::NamePriorHead>(fit(fit_context), layer, calibration);
  };
  return best_strength;
}

}  // namespace pga::train
