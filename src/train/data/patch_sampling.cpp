#include "train/data/patch_sampling.h"

#include <algorithm>
#include <random>

#include "tensor/vector_ops.h"
#include "train/data/training_set.h"

namespace pga::train {

void PatchReservoir::add(std::span<const float> feature_map) {
  std::mt19937_64 random(seed_ ^ PackedFeatures(feature_map).get_hash());
  for (size_t index = 0; index < grid_.get_patch_count(); ++index) {
    const uint64_t key = random();
    if (patches_by_key_.size() == capacity_ && key > patches_by_key_.rbegin()->first) continue;
    grid_.copy_patch(feature_map, index,
                     patches_by_key_.try_emplace(key, grid_.get_patch_size()).first->second);
    if (patches_by_key_.size() > capacity_) patches_by_key_.erase(std::prev(patches_by_key_.end()));
  }
}

Matrix PatchReservoir::finish() && {
  Matrix patches(patches_by_key_.size(), grid_.get_patch_size());
  size_t row = 0;
  for (const auto& [key, patch] : patches_by_key_) std::ranges::copy(patch, patches[row++].begin());
  patches_by_key_.clear();
  return patches;
}

std::vector<float> compute_mean_patch(const Matrix& patches) {
  std::vector<float> mean(patches.get_column_count());
  for (size_t row = 0; row < patches.get_row_count(); ++row) add_scaled(mean, 1, patches[row]);
  scale_in_place(mean, 1 / static_cast<float>(patches.get_row_count()));
  return mean;
}

}  // namespace pga::train
