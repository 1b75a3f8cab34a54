#pragma once

// The `backbone` argument: NAME, NAME:LAYER or NAME:LAYER/map, or several of them joined by "+".

#include <string>
#include <string_view>
#include <vector>

namespace pga {

// Every network has these two named layers, and "stage1" to "stage4".
inline constexpr std::string_view kPooledLayer = "pooled";  // The publisher's features.
inline constexpr std::string_view kTrunkLayer = "trunk";    // The input of the last block.

// The identity backbone, without weights or layers: an RGB map with values from 0 to 1.
inline constexpr std::string_view kPixelsBackbone = "pixels";

// One term of the argument.
struct BackboneSpec {
  std::string name;
  std::string layer{kPooledLayer};
  bool is_map = false;  // If false, an intermediate layer is followed by global average pooling.

  // "stage3", "stage3/map"
  std::string format_layer() const;
};

// Whether `name` has only letters, digits, dots, dashes and underscores, and so cannot be a path.
bool is_safe_name(std::string_view name);

// Validates the syntax only: the backbones and layers need not exist.
std::vector<BackboneSpec> parse_backbone_specs(std::string_view argument);

// Returns the canonical argument, which omits ":pooled".
std::string format_backbone_specs(const std::vector<BackboneSpec>& specs);

}  // namespace pga
