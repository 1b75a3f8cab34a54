// Compares the GPU pipeline, on a simulated GPU, with the CPU pipeline. tests/gpu checks it on a
// real GPU.

#include <ATen/ops/tensor.h>
#include <gtest/gtest.h>

#include "engine/pipeline.h"
#include "gpu/simulated_gpu.h"
#include "model/imagenet_model.h"
#include "nn/cpu/cpu_backbone.h"
#include "nn/gpu/gpu_backbone.h"
#include "nn/network.h"
#include "nn/weights.h"
#include "support/image_files.h"

namespace pga::gpu {
namespace {

using engine::Request;
using image::encode_image;
using nn::Precision;

constexpr const char* kShareDirectory = INSTALL_DIR "/share/pg_annotate";

// Sharp edges on a gradient, which a wrong filter or a wrong rotation would expose.
cv::Mat make_scene(int width, int height) {
  cv::Mat pixels = image::make_gradient(width, height);
  cv::RNG generator(width);
  const auto random = [&](int end) { return generator.uniform(0, end); };
  for (int i = 0; i < 40; ++i) {
    const cv::Rect box(random(width), random(height), random(width / 4), random(height / 4));
    pixels(box & cv::Rect(0, 0, width, height)) = cv::Scalar(random(256), random(256), random(256));
  }
  return pixels;
}

std::string make_rotated_jpeg(const cv::Mat& upright, int orientation) {
  const std::string exif = std::string("Exif\0\0", 6) + image::make_tiff({{274, orientation}});
  return encode_image(image::to_stored_orientation(upright, orientation), ".jpg")
      .insert(2, "\xFF\xE1" + image::encode_big_endian(exif.size() + 2, 2) + exif);
}

class OnSimulatedGpu : public testing::Test {
 protected:
  struct CountingGpu : SimulatedGpu {
    void launch(const AnyKernel& kernel) const override {
      if (const auto* huffman = std::get_if<HuffmanKernel>(&kernel)) {
        jpeg_count += huffman->frame_count;
      }
      SimulatedGpu::launch(kernel);
    }
    mutable int jpeg_count = 0;
  };
  const CountingGpu gpu_;

  std::shared_ptr<nn::Backbone> load_on_gpu(const std::string& name, Precision precision) {
    const auto manifest = Manifest::find(kShareDirectory, name);
    const nn::MappedWeights weights(manifest);
    return make_gpu_backbone(nn::build_network(manifest, weights.get_tensors()), gpu_, precision,
                             1);
  }
};

std::shared_ptr<nn::Backbone> load_on_cpu(const std::string& name) {
  return nn::load_cpu_backbone(Manifest::find(kShareDirectory, name), Precision::kFloat32);
}

// Two features: the mean of an image's samples times `weight`, and times minus that.
nn::Network make_brightness_network(float weight) {
  const at::Tensor weights = at::tensor({weight / 3, -weight / 3}).view({2, 1, 1, 1});
  return {.input_size = 8,
          .scale = {1, 1, 1},
          .layers = {nn::Convolution{weights.expand({2, 3, 1, 1}), at::tensor({0.F, 0.F})},
                     nn::AveragePool{}},
          .feature_count = 2};
}

std::string make_gray_file(int level, const std::string& extension) {
  return encode_image(cv::Mat(100, 100, CV_8UC3, cv::Scalar::all(level)), extension);
}

void add_request(std::vector<engine::Item>& batch, Request prototype,
                 const std::vector<std::string>& files) {
  const auto request = std::make_shared<Request>(std::move(prototype));
  request->outcomes.resize(files.size());
  for (const std::string& file : files) {
    batch.push_back({request, request->inputs.size()});
    request->inputs.push_back({file});
  }
}

std::vector<ipc::Outcome> compute_outcomes(Request prototype,
                                           const std::vector<std::string>& files) {
  prototype.returns_features = true;
  std::vector<engine::Item> batch;
  add_request(batch, std::move(prototype), files);
  run_pipeline(batch, [] {});
  return batch.front().request->outcomes;
}

double compute_cosine(const ipc::Output& a, const ipc::Output& b) {
  const cv::Mat x(a.features.values);
  const cv::Mat y(b.features.values);
  return x.dot(y) / cv::norm(x) / cv::norm(y);
}

ipc::Failure get_failure(const ipc::Outcome& outcome) {
  return outcome.error_or(ipc::Failure{});
}

TEST_F(OnSimulatedGpu, OutcomesMatchTheCpuPipeline) {
  const cv::Mat upright = make_scene(300, 200);
  const std::string jpeg = encode_image(upright, ".jpg");
  const std::vector<std::string> files{
      jpeg.substr(0, jpeg.size() / 2) + "\xFF\xD9",
      encode_image(make_scene(200, 200), ".png"),
      make_rotated_jpeg(upright, 6),
      "not an image",
      encode_image(make_scene(250, 100), ".jpg", {cv::IMWRITE_JPEG_PROGRESSIVE, 1}),
      encode_image(make_scene(150, 300), ".jpg") + "a trailer"};
  const auto actual = compute_outcomes({load_on_gpu("resnet18", Precision::kFloat32)}, files);
  const auto expected = compute_outcomes({load_on_cpu("resnet18")}, files);
  EXPECT_EQ(gpu_.jpeg_count, 3);  // The truncated one falls back to the CPU.
  for (size_t i = 0; i < files.size(); ++i) {
    ASSERT_EQ(!actual[i], i % 3 == 0) << i;
    EXPECT_EQ(get_failure(actual[i]).message, get_failure(expected[i]).message);
    if (!actual[i]) continue;
    EXPECT_GT(compute_cosine(*actual[i], expected[i].value()), 0.9999) << i;
  }
}

TEST_F(OnSimulatedGpu, ConvNextLabelsInFloat16MatchTheCpuPipeline) {
  const nn::MappedWeights weights(Manifest::find(kShareDirectory, "convnext-tiny"));
  const auto model = std::make_shared<model::Model>(
      model::load_imagenet_model(weights.get_tensors(), {}, SOURCE_DIR "/models/imagenet.tsv"));
  const std::vector files{encode_image(make_scene(300, 200), ".jpg")};
  const auto gpu = load_on_gpu("convnext-tiny", Precision::kFloat16);
  const ipc::Output actual =
      compute_outcomes({.backbone = gpu, .model = model, .top_k = 3}, files)[0].value();
  const ipc::Output expected =
      compute_outcomes({.backbone = load_on_cpu("convnext-tiny"), .model = model, .top_k = 3},
                       files)[0]
          .value();
  EXPECT_GT(compute_cosine(actual, expected), 0.9995);
  ASSERT_EQ(actual.labels.size(), 3);
  EXPECT_EQ(actual.labels[0].label, expected.labels[0].label);
  EXPECT_NEAR(actual.labels[0].score, expected.labels[0].score, 0.01);

  const ipc::Output from_features =
      compute_outcomes(
          {.backbone = gpu, .model = model, .operation = ipc::LabelFeatures{}, .top_k = 3},
          {std::string(actual.features.get_bytes())})[0]
          .value();
  ASSERT_EQ(from_features.labels.size(), 3);
  EXPECT_EQ(from_features.labels[0].score, actual.labels[0].score);
}

TEST_F(OnSimulatedGpu, RequestsInOneBatchGetTheirOwnOutcomes) {
  struct EchoHead : model::Head {
    int get_feature_count() const override { return 2; }
    std::vector<float> predict(std::span<const float> features) const override {
      return {features[0], 1 + features[1]};
    }
    std::vector<float> predict_with_words(std::span<const float> features,
                                          std::span<const std::string> words) const override {
      return words.empty() ? predict(features) : std::vector{1.F, 1.F};
    }
  };
  const auto make_model = [](std::vector<std::string> labels) {
    return std::make_shared<model::Model>(FeatureSpec{}, std::move(labels), std::vector{0.5F, 0.5F},
                                          std::make_unique<EchoHead>());
  };
  const std::shared_ptr network =
      make_gpu_backbone(make_brightness_network(1.F / 255), gpu_, Precision::kFloat32, 2);
  const auto english = make_model({"light", "dark"});
  const std::vector files{make_gray_file(250, ".png"), make_gray_file(20, ".jpg"),
                          make_gray_file(200, ".jpg")};
  const std::vector<std::string> stored{std::string(ipc::Features{{0.1F, -0.1F}}.get_bytes()),
                                        "cut"};
  std::vector<engine::Item> batch;
  add_request(batch, {network, english}, files);
  add_request(batch, {.backbone = network, .model = english, .operation = ipc::LabelFeatures{}},
              stored);
  add_request(batch, {network, make_model({"hell", "dunkel"})}, files);
  add_request(batch, {.backbone = network, .model = english, .top_k = 2}, files);
  batch.front().request->inputs[1].words = {"dusk"};
  run_pipeline(batch, [] {});

  std::string results;
  for (const engine::Item& item : batch) {
    const ipc::Outcome& outcome = item.request->outcomes[item.index];
    for (const auto& scored : outcome.value_or(ipc::Output{}).labels) results += " " + scored.label;
    results += get_failure(outcome).sqlstate + ";";
  }
  EXPECT_EQ(results,
            " light; light dark; light; dark;22000; hell; dunkel; hell; light dark; dark light; "
            "light dark;");
}

TEST_F(OnSimulatedGpu, Float16OverflowFailsOnlyItsImage) {
  const auto actual = compute_outcomes(
      {make_gpu_backbone(make_brightness_network(300), gpu_, Precision::kFloat16, 2)},
      {make_gray_file(250, ".jpg"), make_gray_file(10, ".jpg")});
  EXPECT_EQ(get_failure(actual[0]).sqlstate, "22003");
  EXPECT_EQ(actual[1].value().features.values, (std::vector{3000.F, -3000.F}));
}

TEST_F(OnSimulatedGpu, OutOfMemoryIsReportedAsAGpuError) {
  struct FullGpu : SimulatedGpu {
    void launch(const AnyKernel& /*kernel*/) const override {
      C10_THROW_ERROR(OutOfMemoryError, "full");
    }
  };
  const FullGpu full;
  const auto actual = compute_outcomes(
      {make_gpu_backbone(make_brightness_network(1), full, Precision::kFloat32, 2)},
      {make_gray_file(1, ".jpg"), make_gray_file(2, ".jpg")});
  EXPECT_EQ(get_failure(actual[1]).sqlstate, "53200");
  EXPECT_EQ(get_failure(actual[1]).message, "the GPU is out of memory");
}

}  // namespace
}  // namespace pga::gpu
