#pragma once

// Zero-shot classification, for annotate.define: a model from the names of its labels alone.
// docs/guide/zero-shot.md describes its scores and thresholds.

#include <string>
#include <vector>

#include "model/model.h"
#include "spec/feature_spec.h"
#include "spec/train_options.h"
#include "train/data/training_set.h"
#include "train/train_context.h"

namespace pga::train {

struct ZeroShotSpec {
  std::vector<std::string> labels;
  std::vector<std::string> descriptions;  // The text to embed for each label.
};

// Fits the thresholds to the rows, if there are any. They need no labels. `context` must have a
// text embedder.
model::Model build_zero_shot_model(const ZeroShotSpec& spec, const RowReader& read_rows,
                                   const FeatureSpec& feature_spec, const SamplingOptions& options,
                                   const TrainContext& context);

}  // namespace pga::train
