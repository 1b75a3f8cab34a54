#pragma once

// An encoder maps a backbone's feature map to a code: the feature vector that the head reads.
// Training learns it from a sample and then keeps only codes, so at most one batch of feature maps
// is in memory.

#include <memory>
#include <span>
#include <vector>

#include "model/heads/head.h"
#include "spec/feature_map_shape.h"

namespace pga::model {

class Encoder {
 public:
  virtual ~Encoder() = default;

  virtual FeatureMapShape get_input_shape() const = 0;
  virtual size_t get_code_size() const = 0;
  // Thread-safe and deterministic.
  virtual std::vector<float> encode(std::span<const float> feature_map) const = 0;
  virtual void save(TensorMap& tensors) const = 0;
};

// Loads an encoder and removes its tensors. Returns null if `tensors` hold no encoder.
std::unique_ptr<Encoder> load_encoder(TensorMap& tensors, FeatureMapShape input_shape);

// A head that encodes its input and passes the code to `head`, or `head` if `encoder` is null.
std::unique_ptr<Head> attach_encoder(std::unique_ptr<Encoder> encoder, std::unique_ptr<Head> head);

}  // namespace pga::model
