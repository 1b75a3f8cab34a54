#pragma once

#include <vector>

#include "model/calibration.h"
#include "tensor/matrix.h"
#include "train/data/training_set.h"
#include "train/train_context.h"

namespace pga::train {

// Each row's margins, from a model that was not trained on that row.
struct OutOfFoldMargins {
  ExampleRefs rows;
  Matrix margins;  // rows x labels
  // Per label. False if some model had no example of the label, so that its margins are
  // meaningless.
  std::vector<bool> informative;
};

// A label that applies with probability p is listed with probability
//
//   (1 - missing_rate) p + wrong_rate prevalence (1 - p)
//
// independently of the image (Elkan and Noto 2008). Rejections are assumed to be correct.
struct LabelNoise {
  double missing_rate = 0;  // The fraction of the applicable labels that are not listed.
  double wrong_rate = 0;    // About the fraction of the listed labels that do not apply.
};

struct CalibrationFit {
  model::Calibration calibration;
  double loss = 0;  // The minimized objective. It is comparable between models on the same rows.
  LabelNoise noise;
};

// Logistic regression with a weak Gaussian prior, which alone determines the result if no row is
// held out. All labels share the slopes, and the intercepts are linear in the log label count,
// because a rare label has too few held-out examples for its own curve. The noise rates that
// set.noise_model allows are fitted jointly, as the curve's ceiling and floor, so the curve itself
// estimates whether a label applies.
CalibrationFit fit_calibration(const OutOfFoldMargins& out_of_fold, const TrainingSet& set,
                               const TrainContext& context);

}  // namespace pga::train
