// instant_engine WEIGHTS_DIRECTORY
//
// The engine with a GPU that takes no time, for measuring how fast SQL can feed one. The host's
// work is the real engine's: it parses each JPEG, copies its coded data, and applies the model's
// head. Run in a data directory, it takes over the socket of that cluster's engine.

#include <ATen/Parallel.h>
#include <ATen/ops/randn.h>

#include <iostream>
#include <ranges>

#include "engine/service.h"
#include "gpu/simulated_gpu.h"
#include "ipc/resource_limits.h"
#include "ipc/runtime_files.h"
#include "ipc/socket.h"
#include "nn/gpu/gpu_backbone.h"

namespace pga::gpu {
namespace {

class InstantBackbone : public GpuBackbone {
 public:
  InstantBackbone(const Gpu& gpu, int input_size, int feature_count)
      : GpuBackbone(gpu, input_size, feature_count),
        features_(at::randn({kMaxBatchSize, feature_count})) {}

  void extract_from_jpegs(std::span<const Jpeg> jpegs,
                          const FeatureCallback& on_features) const override {
    if (jpegs.empty()) return;
    get_gpu().run_on_stream([&](int) {
      thread_local std::vector<uint32_t> staging;
      size_t offset = 0;
      for (const Jpeg& jpeg : jpegs) {
        staging.resize(std::max(staging.size(), offset + jpeg.count_scan_words()));
        jpeg.copy_scan({&staging[offset], jpeg.count_scan_words()});
        offset += jpeg.count_scan_words();
      }
      consume_features(jpegs.size(), on_features);
    });
  }

  void extract_from_pixels(std::span<const uint8_t> pixels,
                           const FeatureCallback& on_features) const override {
    if (!pixels.empty()) consume_features(pixels.size() / get_bytes_per_image(), on_features);
  }

 private:
  void consume_features(size_t count, const FeatureCallback& on_features) const {
    on_features(std::views::iota(size_t{0}, count) | std::ranges::to<std::vector>(),
                features_.slice(0, 0, static_cast<int64_t>(count)));
  }

  at::Tensor features_;
};

void serve(const char* weights_directory) {
  at::set_num_threads(1);
  const SimulatedGpu gpu;
  engine::Service service(
      {.threads = ipc::count_usable_cores(), .weights_directory = weights_directory},
      {.is_gpu = true}, [&](const Manifest& manifest, const BackboneSpec& source) {
        const FeatureMapShape shape = nn::infer_feature_shape(manifest, source);
        return std::make_unique<InstantBackbone>(gpu, manifest.input_size, shape.size());
      });
  const FileDescriptor listener = ipc::listen_at(ipc::kEngineSocket);
  std::cout << "ready\n" << std::flush;
  service.run(listener.get());
}

}  // namespace
}  // namespace pga::gpu

int main(int count, char** arguments) try {
  TORCH_CHECK(count == 2, "usage: instant_engine WEIGHTS_DIRECTORY");
  pga::gpu::serve(arguments[1]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
