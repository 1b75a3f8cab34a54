#pragma once

#include "nn/backbone.h"

namespace pga::engine {

using BackboneLoader =
    std::function<std::unique_ptr<nn::Backbone>(const Manifest&, const BackboneSpec&)>;

// The loader uses the CPU for a backbone without layers, even if `device` is a GPU.
BackboneLoader make_backbone_loader(const nn::Device& device);

}  // namespace pga::engine
