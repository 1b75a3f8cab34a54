#include "engine/backbone_loader.h"

#include "nn/cpu/cpu_backbone.h"

#ifdef PG_ANNOTATE_CUDA
#include "nn/gpu/cuda/cuda_gpu.h"
#include "nn/gpu/gpu_backbone.h"
#include "nn/network.h"
#include "nn/weights.h"
#endif

namespace pga::engine {

BackboneLoader make_backbone_loader(const nn::Device& device) {
  return [device](const Manifest& manifest,
                  const BackboneSpec& spec) -> std::unique_ptr<nn::Backbone> {
#ifdef PG_ANNOTATE_CUDA
    if (device.is_gpu) {
      const nn::MappedWeights weights(manifest);
      const auto network =
          nn::truncate_network(nn::build_network(manifest, weights.get_tensors()), spec);
      if (!network.layers.empty()) {
        return gpu::make_gpu_backbone(network, gpu::get_cuda_gpu(), device.precision);
      }
    }
#endif
    return nn::load_cpu_backbone(manifest, device.precision, spec);
  };
}

}  // namespace pga::engine
