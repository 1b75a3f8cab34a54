#pragma once

#include <vector>

#include "model/encoders/encoder.h"
#include "nn/network.h"

namespace pga::model {

using LayerSequence = std::vector<nn::Layer>;

// Maps `feature_maps` (images x input_shape.size()) to codes (images x code size), on the device of
// `layers`.
at::Tensor run_layer_sequence(const LayerSequence& layers, FeatureMapShape input_shape,
                              const at::Tensor& feature_maps);

// A backbone's last block with fine-tuned weights. Its input is the backbone's trunk layer.
class TunedBlock : public Encoder {
 public:
  // The number of layers, followed by each layer's variant index and the fields that
  // nn::for_each_field visits. A tensor appears as its rank and its sizes.
  static constexpr const char* kLayoutTensor = "tuned.layout";

  // `layers` must be on the CPU. Throws std::invalid_argument if they do not accept `input_shape`.
  TunedBlock(LayerSequence layers, FeatureMapShape input_shape);

  static std::unique_ptr<Encoder> load(TensorMap& tensors, FeatureMapShape input_shape);

  FeatureMapShape get_input_shape() const override { return input_shape_; }
  size_t get_code_size() const override { return code_size_; }
  std::vector<float> encode(std::span<const float> feature_map) const override;
  void save(TensorMap& tensors) const override;

 private:
  LayerSequence layers_;
  FeatureMapShape input_shape_;
  size_t code_size_;
};

}  // namespace pga::model
