#pragma once

#include <string>

#include "spec/feature_map_shape.h"

namespace pga {

// Specifies how a model's input features are computed from an image. Model files store it as the
// metadata entry "recipe".
struct FeatureSpec {
  std::string backbone;        // The canonical form of the argument in backbone_spec.h.
  std::string weights_sha256;  // One checksum per backbone, joined by "+".
  int preprocessing = 1;       // The version of the image preprocessing.
  // Each backbone's input size, means and standard deviations. Empty if all are ImageNet's.
  std::string input;
  FeatureMapShape map;  // All 0 unless the features are one feature map: NAME:LAYER/map or pixels.

  // The key of stored features. Specs that produce the same features have the same key, whatever
  // their backbones are named.
  std::string get_key() const;

  bool operator==(const FeatureSpec&) const = default;
};

}  // namespace pga
