#include "nn/backbone.h"

#include <ATen/ops/from_blob.h>
#include <gtest/gtest.h>
#include <tbb/task_arena.h>

#include <cmath>
#include <fstream>
#include <numeric>
#include <random>

#include "nn/cpu/cpu_backbone.h"
#include "nn/cpu/gemm/microkernel.h"
#include "nn/network.h"
#include "nn/torch_executor.h"
#include "nn/weights.h"
#include "support/expect_error.h"
#include "tensor/simd.h"

namespace pga::nn {
namespace {

constexpr const char* kShareDirectory = INSTALL_DIR "/share/pg_annotate";

// Waves with a little noise: smooth enough to give activations like those of a photograph.
std::vector<uint8_t> make_image(int seed) {
  std::mt19937 random(seed);
  std::vector<uint8_t> pixels;
  for (int y = 0; y < 224; ++y) {
    for (int x = 0; x < 224 * 3; ++x) {
      const double wave = std::sin(x * 0.01 * seed + x % 3) * std::cos(y * 0.05 + x * y * 1e-4);
      pixels.push_back(static_cast<uint8_t>(120 + 100 * wave + static_cast<int>(random() % 16)));
    }
  }
  return pixels;
}

std::vector<float> extract_features(const Backbone& backbone, const std::vector<uint8_t>& pixels) {
  std::vector<float> rows(pixels.size() / backbone.get_bytes_per_image() *
                          backbone.get_feature_count());
  backbone.extract_features(pixels, rows, {});
  return rows;
}

double compute_cosine(const std::vector<float>& a, const std::vector<float>& b) {
  const auto dot = [](const auto& x, const auto& y) {
    return std::inner_product(x.begin(), x.end(), y.begin(), 0.0);
  };
  return dot(a, b) / std::sqrt(dot(a, a) * dot(b, b));
}

class EachBackbone : public testing::TestWithParam<const char*> {
 protected:
  // When oneDNN is limited to AVX2, the Highway kernels must be too.
  static void SetUpTestSuite() {
    if (secure_getenv("ONEDNN_MAX_CPU_ISA") == nullptr) return;
    hwy::DisableTargets(HWY_AVX2 - 1);
    ASSERT_EQ(select_gemm_config(Precision::kInt8).microkernel,
              MicrokernelType::kInt16Accumulation);
  }

  double compute_cosine_to_reference(const Backbone& backbone) const {
    std::vector<uint8_t> pixels = make_image(1);
    const at::Tensor expected = compute_reference_features(
        network_, at::from_blob(pixels.data(), {1, 224, 224, 3}, at::kByte));
    const auto* values = expected.const_data_ptr<float>();
    return compute_cosine(extract_features(backbone, pixels), {values, values + expected.numel()});
  }

  const Manifest manifest_ = Manifest::find(kShareDirectory, GetParam());
  const MappedWeights weights_{manifest_};
  const Network network_ = build_network(manifest_, weights_.get_tensors());
};

TEST_P(EachBackbone, Float32MatchesTheReference) {
  EXPECT_GT(compute_cosine_to_reference(*make_cpu_backbone(network_, Precision::kFloat32)),
            0.99999);
}

TEST_P(EachBackbone, Bfloat16IsAccurate) {
  if (!cpu_has_bfloat16()) GTEST_SKIP() << "this CPU has no bfloat16 instructions";
  EXPECT_GT(compute_cosine_to_reference(*make_cpu_backbone(network_, Precision::kBfloat16)), 0.999);
}

TEST_P(EachBackbone, TheDefaultPrecisionIsAccurate) {
  EXPECT_GT(
      compute_cosine_to_reference(*load_cpu_backbone(manifest_, select_fastest_cpu_precision())),
      0.995);
}

TEST_P(EachBackbone, ResultsAreIndependentOfBatchAndThreadCount) {
  const auto backbone = make_cpu_backbone(network_, select_fastest_cpu_precision());
  std::vector<uint8_t> batch;
  std::vector<float> single_features;
  for (const int seed : {1, 2, 3}) {
    const auto pixels = make_image(seed);
    const auto row =
        tbb::task_arena(1).execute([&] { return extract_features(*backbone, pixels); });
    batch.insert(batch.end(), pixels.begin(), pixels.end());
    single_features.insert(single_features.end(), row.begin(), row.end());
  }
  EXPECT_EQ(extract_features(*backbone, batch), single_features);
}

INSTANTIATE_TEST_SUITE_P(Backbone, EachBackbone, testing::Values("resnet18", "convnext-tiny"));

TEST(MappedWeights, MissingAndCorruptFilesAreRejected) {
  Manifest manifest = Manifest::find(kShareDirectory, "resnet18");
  manifest.weights_path = testing::TempDir() + "weights-" + std::to_string(getpid());
  const auto load = [&] { const MappedWeights weights(manifest); };
  EXPECT_TRUE(fails_with(load, "58P01", "could not open"));
  std::ofstream(manifest.weights_path) << Safetensors{}.serialize();
  EXPECT_TRUE(fails_with(load, "XX001", "checksum"));
  std::filesystem::remove(manifest.weights_path);
}

}  // namespace
}  // namespace pga::nn
