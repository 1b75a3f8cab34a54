#pragma once

// Converts a row's out-of-fold margins to the probability that each of its labels is an error, by
// Bayes' rule under the model of LabelNoise. A rejection has the error rate of a listed label.
//
// That model does not cover confusion between similar classes. In a single-label table, a label is
// therefore also tested against each competing label whose rows often carry it.

#include <map>
#include <vector>

#include "model/calibration.h"
#include "spec/train_options.h"
#include "train/data/training_set.h"
#include "train/train_context.h"
#include "train/validation/calibration_fit.h"

namespace pga::train {

// Less probable errors are not worth reviewing.
inline constexpr float kMinErrorProbability = 0.1F;

// A possible error in one label of one row.
struct LabelError {
  const Example* row = nullptr;
  int label = 0;
  bool is_listed = false;
  // That the label does not apply although it is listed, or the reverse.
  float probability = 0;

  bool is_probable_false_positive() const { return is_listed && probability > 0.5F; }
};

class LabelErrorScorer {
 public:
  // set.noise_model must be kMissingOrWrong. `set` must outlive this.
  LabelErrorScorer(const TrainingSet& set, const OutOfFoldMargins& sample,
                   const TrainOptions& options, const TrainContext& context);

  // Appends every listed label whose margins are informative, and each unlisted one that reaches
  // kMinErrorProbability.
  void append_errors(const Example& row, std::vector<float> margins,
                     std::vector<LabelError>& errors) const;

 private:
  // From a competing label to its weight, from 0 to 1.
  using ConfusionWeights = std::map<int, double>;

  void estimate_confusion(const OutOfFoldMargins& sample);

  const TrainingSet& set_;
  std::vector<bool> informative_;
  model::Calibration calibration_;
  LabelNoise noise_;
  std::vector<ConfusionWeights> confusion_;  // For each listed label.
};

}  // namespace pga::train
