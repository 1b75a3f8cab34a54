#include "nn/gpu/captured_network.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/zeros.h>

#include <bit>

namespace pga::gpu {
namespace {

// 1, 2, 4, 8, 16, and then multiples of 16.
int64_t round_batch_size(int64_t count) {
  constexpr int64_t kStep = 16;
  return count < kStep ? static_cast<int64_t>(std::bit_ceil<uint64_t>(count))
                       : ceil_divide(count, kStep) * kStep;
}

}  // namespace

CapturedNetwork::CapturedNetwork(const nn::Network& network, const Gpu& gpu,
                                 nn::Precision precision, int max_batch_size)
    : gpu_(gpu),
      input_size_(network.input_size),
      feature_count_(network.feature_count),
      max_batch_size_(max_batch_size) {
  const auto type = precision == nn::Precision::kFloat16 ? at::kHalf : at::kFloat;
  gpu.run_on_stream([&](int) {
    steps_.push_back(
        make_normalization_step(network, at::TensorOptions(gpu.get_device()).dtype(type)));
    for (const nn::Layer& layer : network.layers) {
      steps_.push_back(make_fused_step(layer, gpu, type));
    }
  });
}

CapturedNetwork::Graph CapturedNetwork::capture(int64_t batch_size) const {
  const at::TensorOptions options(gpu_.get_device());
  const at::Tensor pixels =
      at::zeros({batch_size, input_size_, input_size_, 3}, options.dtype(at::kByte));
  const at::Tensor features = at::empty({batch_size, feature_count_}, options.dtype(at::kFloat));
  return {pixels, features, gpu_.capture_graph([this, pixels, features] {
            features.copy_(nn::run_steps(steps_, pixels));
          })};
}

// The largest graph comes first, so that the others fit in the memory that it has reserved.
void CapturedNetwork::capture_largest(GraphsBySize& graphs) const {
  for (int batch_size = max_batch_size_; graphs.empty(); batch_size /= 2) {
    try {
      graphs.emplace(batch_size, capture(batch_size));
    } catch (const c10::OutOfMemoryError&) {
      if (batch_size == 1) throw;
    }
  }
}

at::Tensor CapturedNetwork::run(const at::Tensor& images, int stream_index) const {
  GraphsBySize& graphs = graphs_[stream_index];
  capture_largest(graphs);
  const int64_t largest_size = graphs.rbegin()->first;
  at::Tensor features =
      at::empty({images.size(0), feature_count_}, images.options().dtype(at::kFloat));
  for (int64_t first = 0; first < images.size(0); first += largest_size) {
    const int64_t count = std::min(largest_size, images.size(0) - first);
    const int64_t batch_size = std::min(round_batch_size(count), largest_size);
    if (!graphs.contains(batch_size)) graphs.emplace(batch_size, capture(batch_size));
    const Graph& graph = graphs.at(batch_size);
    graph.pixels.narrow(0, 0, count).copy_(images.narrow(0, first, count));
    graph.pixels.slice(0, count).zero_();
    graph.replay();
    features.narrow(0, first, count).copy_(graph.features.narrow(0, 0, count));
  }
  return features;
}

}  // namespace pga::gpu
