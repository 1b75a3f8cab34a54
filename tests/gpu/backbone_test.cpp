// Networks on the GPU against the float32 reference on the CPU.

#include <ATen/Context.h>
#include <ATen/ops/stack.h>
#include <gtest/gtest.h>

#include <future>
#include <numeric>

#include "gpu/memory_limit.h"
#include "gpu/random_networks.h"
#include "gpu/simulated_gpu.h"
#include "gpu/test_images.h"
#include "nn/gpu/gpu_backbone.h"
#include "nn/torch_executor.h"

namespace pga::gpu {
namespace {

using nn::Network;
using nn::Precision;

// The simulation has narrow networks and small batches.
class GpuBackboneTest : public testing::Test {
 protected:
  GpuBackboneTest() {
    at::manual_seed(1);
    std::vector<at::Tensor> images;
    images.reserve(2 * max_batch_size_ + 3);
    for (int i = 0; i < 2 * max_batch_size_ + 3; ++i) {
      files_.push_back(make_jpeg(side_ / 2 + i * 211 % side_, side_ / 2 + i * 137 % side_));
      images.push_back(decode_on_cpu(files_.back(), side_));
    }
    images_ = at::stack(images);
    std::ranges::transform(files_, std::back_inserter(jpegs_), parse_jpeg);
  }

  Network make_network(std::string_view name) const {
    if (name == "convnext")
      return make_random_convnext(side_, is_cuda_ ? 96 : 12, is_cuda_ ? 3 : 1);
    if (name == "resnet") return make_random_resnet(side_, is_cuda_ ? 64 : 8, is_cuda_ ? 2 : 1);
    return make_random_dinov2(side_, is_cuda_ ? 384 : 128, is_cuda_ ? 4 : 2);
  }

  static at::Tensor extract_from_pixels(const GpuBackbone& backbone, const at::Tensor& images) {
    at::Tensor features = at::empty({images.size(0), backbone.get_feature_count()}).fill_(NAN);
    backbone.extract_features({images.const_data_ptr<uint8_t>(), images.nbytes()},
                              {features.data_ptr<float>(), static_cast<size_t>(features.numel())},
                              [] {});
    return features;
  }

  // NaN for an image that is omitted.
  static at::Tensor extract_from_jpegs(const GpuBackbone& backbone, std::span<const Jpeg> jpegs) {
    at::Tensor features = at::empty({std::ssize(jpegs), backbone.get_feature_count()}).fill_(NAN);
    backbone.extract_from_jpegs(jpegs,
                                [&](std::span<const size_t> indices, const at::Tensor& rows) {
                                  for (int i = 0; i < std::ssize(indices); ++i) {
                                    features[static_cast<int64_t>(indices[i])].copy_(rows[i]);
                                  }
                                });
    return features;
  }

  // Returns the largest row error, relative to the mean distance of `all_features` from their mean.
  // Random weights give all images similar features, so cosine similarity would be insensitive.
  static double measure_error(const at::Tensor& actual, const at::Tensor& expected,
                              const at::Tensor& all_features) {
    const at::Tensor mean_distance = all_features.sub(all_features.mean(0)).norm(2, 1).mean();
    return actual.sub(expected).norm(2, 1).max().div(mean_distance).item<double>();
  }

  const Gpu& gpu_ = get_test_gpu();
  const bool is_cuda_ = gpu_.get_device().is_cuda();
  const int side_ = is_cuda_ ? 224 : 70;
  const int max_batch_size_ = is_cuda_ ? 32 : 4;
  std::vector<std::string> files_;
  std::vector<Jpeg> jpegs_;
  at::Tensor images_;
};

class EachNetwork : public GpuBackboneTest, public testing::WithParamInterface<const char*> {};

TEST_P(EachNetwork, MatchesTheReferenceAtEveryBatchSize) {
  const Network network = make_network(GetParam());
  const at::Tensor expected = compute_reference_features(network, images_);
  for (const auto& [precision, tolerance] :
       {std::pair(Precision::kFloat32, 0.001), {Precision::kFloat16, 0.05}}) {
    const auto backbone = make_gpu_backbone(network, gpu_, precision, max_batch_size_);
    for (const int64_t count : {images_.size(0), int64_t{1}, int64_t{3}, images_.size(0) / 4}) {
      EXPECT_LT(measure_error(extract_from_pixels(*backbone, images_.slice(0, 0, count)),
                              expected.slice(0, 0, count), expected),
                tolerance)
          << count << " images in " << get_precision_name(precision);
    }
    EXPECT_LT(measure_error(extract_from_jpegs(*backbone, jpegs_), expected, expected), 0.2);
  }
}

INSTANTIATE_TEST_SUITE_P(, EachNetwork, testing::Values("convnext", "resnet", "dinov2"));

TEST_F(GpuBackboneTest, ConcurrentBatchesAgreeWhileOtherNetworksAreLoaded) {
  const auto backbone =
      make_gpu_backbone(make_network("convnext"), gpu_, Precision::kFloat16, max_batch_size_);
  const at::Tensor expected = extract_from_jpegs(*backbone, jpegs_);
  const auto measure_random_batches = [&](int seed) {
    std::mt19937 random(seed);
    double max_error = 0;
    for (int round = 0; round < max_batch_size_; ++round) {
      const int first = static_cast<int>(random() % jpegs_.size());
      const int count = 1 + static_cast<int>(random() % (jpegs_.size() - first));
      const at::Tensor actual =
          extract_from_jpegs(*backbone, std::span(jpegs_).subspan(first, count));
      max_error =
          std::max(measure_error(actual, expected.narrow(0, first, count), expected), max_error);
      if (std::isnan(max_error)) break;
    }
    return max_error;
  };
  std::array<std::future<double>, StreamPool::kStreamCount> errors;
  for (int i = 0; i < std::ssize(errors); ++i) {
    errors[i] = std::async(std::launch::async, measure_random_batches, i);
  }
  for (const char* name : {"resnet", "dinov2"}) {
    extract_from_pixels(
        *make_gpu_backbone(make_network(name), gpu_, Precision::kFloat16, max_batch_size_),
        images_);
  }
  for (auto& error : errors) EXPECT_LT(error.get(), 0.05);
}

TEST_F(GpuBackboneTest, ADamagedJpegIsOmittedAndChangesNoOtherResult) {
  const auto backbone =
      make_gpu_backbone(make_network("convnext"), gpu_, Precision::kFloat16, max_batch_size_);
  const at::Tensor expected = extract_from_jpegs(*backbone, jpegs_);
  const std::string truncated = files_[1].substr(0, files_[1].size() - 40) + "\xFF\xD9";
  jpegs_[1] = parse_jpeg(truncated);
  const at::Tensor actual = extract_from_jpegs(*backbone, jpegs_);
  EXPECT_TRUE(actual[1].isnan().all().item<bool>());
  EXPECT_TRUE(actual[0].equal(expected[0]));
  EXPECT_TRUE(actual.slice(0, 2).equal(expected.slice(0, 2)));
}

TEST_F(GpuBackboneTest, ABatchThatDoesNotFitIsBisectedAndAnImageThatDoesNotFitIsAnError) {
  const auto backbone =
      make_gpu_backbone(make_network("convnext"), gpu_, Precision::kFloat16, max_batch_size_);
  const at::Tensor all_features = extract_from_jpegs(*backbone, jpegs_);
  const std::string file = is_cuda_ ? make_jpeg(4000, 3000) : make_jpeg(800, 600);
  const std::vector large(4, parse_jpeg(file));
  const at::Tensor expected = extract_from_jpegs(*backbone, large);
  {
    const MemoryLimit limit(gpu_.get_device(), is_cuda_ ? 160 << 20 : 8 << 20);
    EXPECT_LT(measure_error(extract_from_jpegs(*backbone, large), expected, all_features), 0.05);
  }
  {
    const MemoryLimit limit(gpu_.get_device(), 1 << 20);
    EXPECT_THROW(extract_from_jpegs(*backbone, large), c10::OutOfMemoryError);
  }
  EXPECT_LT(measure_error(extract_from_jpegs(*backbone, large), expected, all_features), 0.05);
}

TEST_F(GpuBackboneTest, AGraphThatDoesNotFitIsHalved) {
  const Network network = make_network("convnext");
  const at::Tensor expected = compute_reference_features(network, images_);
  const auto backbone = make_gpu_backbone(network, gpu_, Precision::kFloat16, 1024);
  const MemoryLimit limit(gpu_.get_device(), is_cuda_ ? 800 << 20 : 1 << 20);
  EXPECT_LT(measure_error(extract_from_pixels(*backbone, images_), expected, expected), 0.05);
}

}  // namespace
}  // namespace pga::gpu
