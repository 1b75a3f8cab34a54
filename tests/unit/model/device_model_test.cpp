#include <ATen/ops/tensor.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "common/error.h"
#include "model/heads/dense_head.h"
#include "model/imagenet_model.h"
#include "support/echo_model.h"
#include "tensor/cuda_probe.h"
#include "tensor/safetensors.h"
#include "tensor/torch_interop.h"

namespace pga::model {
namespace {

// The GPU if there is one. The CPU device runs the same operators.
c10::Device select_test_device() {
  return get_cuda_unavailable_reason().empty() ? at::kCUDA : at::kCPU;
}

std::vector<float> sample_normal(size_t count, float standard_deviation = 1) {
  static std::mt19937 random(1);
  std::vector<float> values(count);
  for (float& value : values) value = std::normal_distribution(0.0F, standard_deviation)(random);
  return values;
}

std::vector<std::string> make_numbered_labels(size_t count) {
  std::vector<std::string> labels(count);
  for (size_t i = 0; i < count; ++i) labels[i] = std::to_string(i);
  return labels;
}

auto annotate_rows(const Model& model, std::span<const float> features, std::optional<int> top_k) {
  return model.annotate_on_device(
      copy_to_device(select_test_device(), features).view({-1, model.get_feature_count()}), top_k);
}

// Expects each row to get the labels of annotate(), in the same order, both in a batch and alone.
void expect_same_labels(const Model& model, std::span<const float> features,
                        std::optional<int> top_k, float tolerance) {
  const size_t feature_count = model.get_feature_count();
  const auto rows = annotate_rows(model, features, top_k);
  ASSERT_EQ(rows.size(), features.size() / feature_count);
  for (size_t row = 0; row < rows.size(); ++row) {
    const auto row_features = features.subspan(row * feature_count, feature_count);
    const auto expected = model.annotate(row_features, top_k);
    const auto unbatched = row % 8 == 1 ? annotate_rows(model, row_features, top_k)[0] : rows[row];
    ASSERT_EQ(rows[row].size(), expected.size());
    ASSERT_EQ(unbatched.size(), expected.size());
    for (size_t i = 0; i < expected.size(); ++i) {
      EXPECT_EQ(rows[row][i].label, expected[i].label);
      EXPECT_NEAR(rows[row][i].score, expected[i].score, tolerance);
      EXPECT_NEAR(rows[row][i].score, unbatched[i].score, tolerance);
    }
  }
}

TEST(DeviceModel, SelectsTheSameLabelsAsTheDecisionRule) {
  constexpr int kLabelCount = 12;
  std::mt19937 random(2);
  // Multiples of 1/8 produce many ties, and exceed both ends of the score range.
  const auto sample_eighths = [&](size_t count) {
    std::vector<float> values(count);
    for (float& value : values) value = static_cast<float>(random() % 11) / 8 - 0.125F;
    return values;
  };
  std::vector<float> features = sample_eighths(70 * kLabelCount);
  features[3] = NAN;
  for (const auto& [min_probability, accept_probability] :
       {std::pair(0.0F, 0.0F), {0.25F, 0.75F}, {0.5F, 2.0F}}) {
    const Model model(make_test_feature_spec(), make_numbered_labels(kLabelCount),
                      {sample_eighths(kLabelCount), sample_eighths(kLabelCount),
                       sample_eighths(kLabelCount), min_probability, accept_probability},
                      std::make_unique<EchoHead>(kLabelCount), "{}");
    for (const std::optional<int> top_k : {std::optional<int>(), {0}, {1}, {5}, {11}, {99}}) {
      expect_same_labels(model, features, top_k, 0);
    }
    EXPECT_THROW(annotate_rows(model, features, -1), Error);
  }
}

TEST(DeviceModel, DenseHeadMatchesTheHost) {
  for (const std::vector<size_t>& widths : {std::vector<size_t>{32, 9}, {32, 20, 9}, {32, 1}}) {
    DenseNetwork network{.center = sample_normal(widths[0])};
    for (size_t i = 1; i < widths.size(); ++i) {
      LinearLayer layer{Matrix(widths[i], widths[i - 1]), sample_normal(widths[i], 0.3F)};
      std::ranges::copy(sample_normal(widths[i] * widths[i - 1], 0.5F),
                        layer.weights.get_values().begin());
      network.layers.push_back(std::move(layer));
    }
    std::vector<float> features = sample_normal(70 * widths[0]);
    std::ranges::copy(network.center, features.begin());
    const Calibration calibration{-0.5F, 3, 1.5F, 0.7F, sample_normal(widths.back())};
    const Model model(make_test_feature_spec(), make_numbered_labels(widths.back()),
                      std::vector(widths.back(), 0.4F),
                      std::make_unique<DenseHead>(network, calibration));
    expect_same_labels(model, features, std::nullopt, 1e-5F);
    expect_same_labels(model, features, 3, 1e-5F);
  }
}

TEST(DeviceModel, ImagenetHeadMatchesTheHost) {
  constexpr int kImagenetClassCount = 21841;
  const std::vector<float> weights = sample_normal(kImagenetClassCount * 8);
  const std::vector<float> biases = sample_normal(kImagenetClassCount);
  const Safetensors file{{{"head.fc.weight", at::tensor(weights).view({-1, 8})},
                          {"head.fc.bias", at::tensor(biases)}}};
  const Model model =
      load_imagenet_model(file, make_test_feature_spec(), SOURCE_DIR "/models/imagenet.tsv");
  const std::vector<float> features = sample_normal(3 * 8);
  expect_same_labels(model, features, std::nullopt, 1e-3F);
  expect_same_labels(model, features, 5, 1e-3F);
}

}  // namespace
}  // namespace pga::model
