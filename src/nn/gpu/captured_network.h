#pragma once

#include <array>
#include <map>

#include "nn/device.h"
#include "nn/gpu/fused_layers.h"

namespace pga::gpu {

// A network as graphs of several batch sizes on each stream, each captured at its first use.
class CapturedNetwork {
 public:
  CapturedNetwork(const nn::Network& network, const Gpu& gpu, nn::Precision precision,
                  int max_batch_size);

  // From [image, row, column, color] bytes to a row of 32-bit features for each image, without
  // waiting for the device. Only for the thread of that stream.
  at::Tensor run(const at::Tensor& images, int stream_index) const;

 private:
  struct Graph {
    at::Tensor pixels;
    at::Tensor features;
    std::function<void()> replay;
  };
  using GraphsBySize = std::map<int64_t, Graph>;

  Graph capture(int64_t batch_size) const;
  void capture_largest(GraphsBySize& graphs) const;

  const Gpu& gpu_;
  int input_size_;
  int feature_count_;
  int max_batch_size_;
  std::vector<nn::TorchStep> steps_;
  mutable std::array<GraphsBySize, StreamPool::kStreamCount> graphs_;
};

}  // namespace pga::gpu
