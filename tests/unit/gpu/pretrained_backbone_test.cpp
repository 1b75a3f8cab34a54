// Pretrained backbones on a real GPU, against the float32 reference on the CPU.

#include <ATen/ops/cosine_similarity.h>
#include <gtest/gtest.h>

#include "gpu/simulated_gpu.h"
#include "gpu/test_images.h"
#include "nn/gpu/gpu_backbone.h"
#include "nn/torch_executor.h"
#include "nn/weights.h"
#include "tensor/cuda_probe.h"

namespace pga::gpu {
namespace {

TEST(PretrainedBackbones, Float16IsAccurateOnARealGpu) {
  if (const std::string reason = get_cuda_unavailable_reason(); !reason.empty()) {
    GTEST_SKIP() << reason;
  }
  const at::Tensor pixels = decode_on_cpu(make_jpeg(320, 240), 224).unsqueeze(0);
  for (const char* name : {"resnet18", "convnext-tiny"}) {
    const Manifest manifest = Manifest::find(INSTALL_DIR "/share/pg_annotate", name);
    const nn::MappedWeights weights(manifest);
    const nn::Network network = nn::build_network(manifest, weights.get_tensors());
    const at::Tensor features = at::empty({1, network.feature_count});
    make_gpu_backbone(network, get_test_gpu(), nn::Precision::kFloat16)
        ->extract_features({pixels.const_data_ptr<uint8_t>(), pixels.nbytes()},
                           {features.data_ptr<float>(), static_cast<size_t>(features.numel())}, {});
    const at::Tensor expected = compute_reference_features(network, pixels);
    EXPECT_GT(at::cosine_similarity(features, expected).item<double>(), 0.999) << name;
  }
}

}  // namespace
}  // namespace pga::gpu
