#pragma once

// The built-in model: ConvNeXt's ImageNet-21k classifier, with its classes mapped to common words.

#include <filesystem>

#include "model/model.h"

namespace pga {
struct Safetensors;
}

namespace pga::model {

// A label's score is the total probability of the classes that the table at `table_path`
// (models/imagenet.tsv) maps to it. The model reads the pooled features, and keeps no reference to
// `convnext_weights`.
Model load_imagenet_model(const Safetensors& convnext_weights, const FeatureSpec& feature_spec,
                          const std::filesystem::path& table_path);

}  // namespace pga::model
