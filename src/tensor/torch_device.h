#pragma once

#include <c10/core/Device.h>

#include <optional>

namespace pga {

// The device on which LibTorch's operators run a solver's matmuls and weight updates. std::nullopt
// selects the blocked CPU path of compute_device.h, which is faster than LibTorch's CPU device.
using TorchDevice = std::optional<c10::Device>;

}  // namespace pga
