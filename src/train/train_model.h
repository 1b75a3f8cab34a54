#pragma once

// The training pipeline. The same rows, in any order, and the same options give the same model on
// any number of threads.

#include <memory>

#include "spec/manifest.h"
#include "train/trainer.h"

namespace pga::train {

// Trains options.method. A method with an encoder calls `read_rows` twice.
TrainingResult train_from_rows(const RowReader& read_rows, const FeatureSpec& feature_spec,
                               const TrainOptions& options, const TrainContext& context);

// Also fine-tunes the last block of the manifest's network. The rows hold its trunk's feature maps.
TrainingResult train_fine_tuned(const RowReader& read_rows, const Manifest& manifest,
                                const FeatureSpec& feature_spec, TrainOptions options,
                                const TrainContext& context);

// Returns `base`, a mean_vector model, with the rows added.
TrainingResult extend_with_rows(const RowReader& read_rows, const model::Model& base,
                                int min_examples);

// Selects hyperparameters, then fits the name prior, the decision rule and the head. With an
// `encoder`, `builder` holds its codes, and it becomes a part of the head.
TrainingResult train_model(TrainingSetBuilder builder, const FeatureSpec& feature_spec,
                           const TrainOptions& options, const TrainContext& context,
                           std::unique_ptr<model::Encoder> encoder = nullptr);

}  // namespace pga::train
