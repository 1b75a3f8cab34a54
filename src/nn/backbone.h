#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "nn/device.h"
#include "spec/backbone_spec.h"
#include "spec/feature_map_shape.h"
#include "spec/manifest.h"

namespace pga::nn {

// Called between tiles of CPU work. It may block, to yield the core to work of higher priority.
using YieldCallback = std::function<void()>;

// A pretrained network that extracts features from images. cpu/ and gpu/ implement it.
class Backbone {
 public:
  virtual ~Backbone() = default;

  int get_input_size() const { return input_size_; }
  int get_feature_count() const { return feature_count_; }
  size_t get_bytes_per_image() const { return size_t{3} * input_size_ * input_size_; }

  // `pixels` is [image, input_size, input_size, RGB] and `features` is [image, feature_count].
  // Thread-safe.
  virtual void extract_features(std::span<const uint8_t> pixels, std::span<float> features,
                                const YieldCallback& yield) const = 0;

 protected:
  Backbone(int input_size, int feature_count)
      : input_size_(input_size), feature_count_(feature_count) {}

 private:
  int input_size_;
  int feature_count_;
};

// Returns the shape of a backbone's features, without preparing it for a device.
FeatureMapShape infer_feature_shape(const Manifest& manifest, const BackboneSpec& spec);

}  // namespace pga::nn
