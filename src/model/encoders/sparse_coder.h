#pragma once

#include "model/encoders/dictionary.h"
#include "model/encoders/encoder.h"
#include "model/encoders/patch_grid.h"

namespace pga::model {

// Encodes each pixel of a feature map against a dictionary, and pools each atom's weights over the
// image.
class SparseCoder : public Encoder {
 public:
  static constexpr const char* kAtomsTensor = "dictionary.atoms";

  // Model files store these values. A file without one uses kMaxMagnitude.
  enum class Pooling { kMaxMagnitude = 0, kSumOfSignedRoots = 1 };

  // Each pixel is centered on `center` and L2-normalized before it is encoded.
  SparseCoder(FeatureMapShape input_shape, std::vector<float> center, Dictionary dictionary,
              Pooling pooling)
      : grid_{input_shape},
        center_(std::move(center)),
        dictionary_(std::move(dictionary)),
        pooling_(pooling) {}

  static std::unique_ptr<Encoder> load(TensorMap& tensors, FeatureMapShape input_shape);

  FeatureMapShape get_input_shape() const override { return grid_.shape; }
  size_t get_code_size() const override { return dictionary_.get_atoms().get_row_count(); }
  std::vector<float> encode(std::span<const float> feature_map) const override;
  void save(TensorMap& tensors) const override;

 private:
  PatchGrid grid_;
  std::vector<float> center_;
  Dictionary dictionary_;
  Pooling pooling_;
};

}  // namespace pga::model
