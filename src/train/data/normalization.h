#pragma once

// Methods read features that are centered on the training mean and L2-normalized.

#include <span>
#include <vector>

#include "tensor/matrix.h"
#include "train/data/training_set.h"
#include "train/train_context.h"

namespace pga::train {

// Checks `context` for cancellation, but does not advance its progress.
std::vector<float> compute_feature_mean(const ExampleRefs& rows, const TrainContext& context);

// rows x features, centered on `center` and L2-normalized.
Matrix unpack_normalized(std::span<const Example* const> rows, std::span<const float> center);

}  // namespace pga::train
