#pragma once

#include <vector>

#include "nn/backbone.h"

namespace pga::nn {

// Concatenates the features of `parts`, each L2-normalized so that all have equal weight.
std::unique_ptr<Backbone> join_backbones(std::vector<std::shared_ptr<const Backbone>> parts);

}  // namespace pga::nn
