#pragma once

#include "nn/backbone.h"

namespace pga::engine {

struct StubBackbone : nn::Backbone {
  StubBackbone() : Backbone(1, 1) {}
  void extract_features(std::span<const uint8_t>, std::span<float>,
                        const nn::YieldCallback&) const override {}
};

}  // namespace pga::engine
