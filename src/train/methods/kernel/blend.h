#pragma once

// An ensemble of `kernel` and `wrsvm`: a weighted mean of their logits, recalibrated. A smooth
// local fit and a weighted hinge loss make errors on different images.

#include "train/trainer.h"

namespace pga::train {

// `kernel` and `linear` are the candidates of those two methods for `task`.
Candidate blend_candidates(const TrainingTask& task, Candidate kernel, Candidate linear,
                           const TrainContext& context);

}  // namespace pga::train
