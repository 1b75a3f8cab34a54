#pragma once

#include <span>

#include "engine/request.h"
#include "nn/gpu/gpu_backbone.h"

namespace pga::engine {

// run_pipeline() for a GPU, which also decodes sequential JPEGs and applies the heads.
void run_gpu_pipeline(std::span<const Item> batch, const gpu::GpuBackbone& backbone,
                      const nn::YieldCallback& yield);

}  // namespace pga::engine
