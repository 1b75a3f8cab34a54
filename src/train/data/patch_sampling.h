#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <vector>

#include "model/encoders/patch_grid.h"
#include "tensor/matrix.h"

namespace pga::train {

// A uniform sample of bounded size from the patches of any number of feature maps. Each patch gets
// a random key that is seeded by its map's content, and the lowest keys are kept (bottom-k
// sampling), so the sample does not depend on the order of the maps.
class PatchReservoir {
 public:
  PatchReservoir(const model::PatchGrid& grid, size_t capacity, uint64_t seed)
      : grid_(grid), capacity_(capacity), seed_(seed) {}

  void add(std::span<const float> feature_map);

  // patches x patch size, in random order.
  Matrix finish() &&;

 private:
  model::PatchGrid grid_;
  size_t capacity_;
  uint64_t seed_;
  std::map<uint64_t, std::vector<float>> patches_by_key_;
};

// Passes all training feature maps through a PatchReservoir of `max_count` patches, and returns it.
using PatchSampler = std::function<Matrix(const model::PatchGrid& grid, size_t max_count)>;

// The mean of the rows of `patches`.
std::vector<float> compute_mean_patch(const Matrix& patches);

}  // namespace pga::train
