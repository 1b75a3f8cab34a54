#pragma once

#include <span>

#include "nn/backbone.h"
#include "nn/gpu/jpeg.h"

namespace at {
class Tensor;
}
namespace pga::nn {
struct Network;
}

namespace pga::gpu {

class Gpu;

// Each call uses a separate stream, so one batch is decoded while another is in the network. A
// batch that does not fit in the GPU's memory is bisected, and a single image that does not fit is
// a c10::OutOfMemoryError.
class GpuBackbone : public nn::Backbone {
 public:
  static constexpr int kMaxBatchSize = 128;

  // Called on the stream's thread with a row of features, on the device, for each of `indices`.
  // After running out of memory it may be called again for the same indices.
  using FeatureCallback =
      std::function<void(std::span<const size_t> indices, const at::Tensor& features)>;

  const Gpu& get_gpu() const { return gpu_; }

  // Omits the images whose coded data is damaged.
  virtual void extract_from_jpegs(std::span<const Jpeg> jpegs,
                                  const FeatureCallback& on_features) const = 0;
  virtual void extract_from_pixels(std::span<const uint8_t> pixels,
                                   const FeatureCallback& on_features) const = 0;

  void extract_features(std::span<const uint8_t> pixels, std::span<float> features,
                        const nn::YieldCallback& yield) const override;

 protected:
  GpuBackbone(const Gpu& gpu, int input_size, int feature_count)
      : nn::Backbone(input_size, feature_count), gpu_(gpu) {}

 private:
  const Gpu& gpu_;
};

// `gpu` outlives the result.
std::unique_ptr<GpuBackbone> make_gpu_backbone(const nn::Network& network, const Gpu& gpu,
                                               nn::Precision precision,
                                               int max_batch_size = GpuBackbone::kMaxBatchSize);

}  // namespace pga::gpu
