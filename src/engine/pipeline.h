#pragma once

#include <span>

#include "engine/request.h"

namespace pga::engine {

// Computes the outcomes of a batch whose items share a backbone: decode, backbone, head. An image
// that cannot be decoded fails only its own item.
void run_pipeline(std::span<const Item> batch, const nn::YieldCallback& yield) noexcept;

}  // namespace pga::engine
