#pragma once

#include <cstdint>

#include "model/heads/neighbor_index.h"
#include "train/data/training_set.h"
#include "train/train_context.h"

namespace pga::train {

// At most `max_count` rows, sampled round-robin by label, so that a rare label keeps all of its
// examples.
ExampleRefs sample_references(const TrainingSet& set, size_t max_count, uint64_t seed);

// The index is centered on the mean of `rows`.
model::NeighborIndex build_neighbor_index(const ExampleRefs& rows, size_t label_count,
                                          const TrainContext& context);

}  // namespace pga::train
