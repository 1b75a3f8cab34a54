#pragma once

#include "nn/device.h"

namespace pga::engine {

// Returns the fastest device that is allowed and usable, with its fastest accurate precision.
nn::Device select_device(bool allow_gpu, bool allow_reduced_precision);

}  // namespace pga::engine
