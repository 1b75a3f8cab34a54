#pragma once

#include "nn/gpu/gpu.h"
#include "nn/torch_executor.h"

namespace pga::gpu {

// Like nn::make_torch_step, with fewer passes over the GPU's memory where a layer allows it.
nn::TorchStep make_fused_step(const nn::Layer& layer, const Gpu& gpu, at::ScalarType type);

}  // namespace pga::gpu
