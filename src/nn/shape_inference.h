#pragma once

#include <span>

#include "nn/network.h"

namespace pga::nn {

// Also validates every weight shape, stride and padding, so that executors need not. Throws
// std::invalid_argument at the first mismatch.
FeatureMapShape infer_output_shape(std::span<const Layer> layers, FeatureMapShape input);

}  // namespace pga::nn
