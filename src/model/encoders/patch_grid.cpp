#include "model/encoders/patch_grid.h"

#include <algorithm>

namespace pga::model {

void PatchGrid::copy_patch(std::span<const float> feature_map, size_t index,
                           std::span<float> patch) const {
  const size_t top = index / get_patches_per_side() * stride;
  const size_t left = index % get_patches_per_side() * stride;
  const size_t row_size = patch.size() / patch_side;
  for (int y = 0; y < patch_side; ++y) {
    const size_t offset = ((top + y) * shape.side + left) * shape.channels;
    std::ranges::copy(feature_map.subspan(offset, row_size), patch.subspan(y * row_size).begin());
  }
}

Matrix PatchGrid::extract_patches(std::span<const float> feature_map) const {
  Matrix patches(get_patch_count(), get_patch_size());
  for (size_t index = 0; index < patches.get_row_count(); ++index) {
    copy_patch(feature_map, index, patches[index]);
  }
  return patches;
}

}  // namespace pga::model
