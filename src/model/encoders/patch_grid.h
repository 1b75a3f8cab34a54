#pragma once

#include <span>

#include "spec/feature_map_shape.h"
#include "tensor/matrix.h"

namespace pga::model {

// A regular grid of square patches over an image or a feature map, without its class token.
struct PatchGrid {
  FeatureMapShape shape;
  int patch_side = 1;
  int stride = 1;

  // The number of values in one patch.
  size_t get_patch_size() const {
    return static_cast<size_t>(shape.channels) * patch_side * patch_side;
  }
  size_t get_patches_per_side() const { return (shape.side - patch_side) / stride + 1; }
  size_t get_patch_count() const { return get_patches_per_side() * get_patches_per_side(); }

  // Patches are indexed in row-major order.
  void copy_patch(std::span<const float> feature_map, size_t index, std::span<float> patch) const;
  // im2col: patch count x patch size.
  Matrix extract_patches(std::span<const float> feature_map) const;
};

}  // namespace pga::model
