#pragma once

// Implements the option fine_tune of wrsvm.

#include <memory>
#include <unordered_set>

#include "model/encoders/tuned_block.h"
#include "spec/feature_spec.h"
#include "spec/train_options.h"
#include "train/data/training_set.h"
#include "train/train_context.h"

namespace pga::train {

struct FineTuningResult {
  std::unique_ptr<model::Encoder> encoder;
  int epoch_count = 0;
  // PackedFeatures::get_hash of each feature map that the encoder was trained on.
  std::unordered_set<size_t> training_hashes;
};

// Trains on a sample of bounded size, of which a fifth is held out. The result does not depend on
// the order of the rows.
FineTuningResult fine_tune(const RowReader& read_rows, const model::LayerSequence& initial_layers,
                           const FeatureSpec& feature_spec, const TrainOptions& options,
                           const TrainContext& context);

}  // namespace pga::train
