#pragma once

// A network as a list of layers with their weights. architectures/ builds this description, and
// torch_executor.cpp, cpu/cpu_backbone.cpp and gpu/fused_layers.cpp execute it.

#include <ATen/core/Tensor.h>

#include <array>
#include <map>
#include <optional>
#include <variant>
#include <vector>

#include "nn/layer_constants.h"
#include "spec/backbone_spec.h"
#include "spec/feature_map_shape.h"
#include "spec/manifest.h"
#include "tensor/safetensors.h"

namespace pga::nn {

struct Convolution {
  at::Tensor weight;  // [outputs, inputs, kernel size, kernel size]
  at::Tensor bias;    // [outputs]
  int stride = 1;
  int padding = 0;
  Activation activation = Activation::kNone;
};

// Normalizes over the channels of each pixel.
struct LayerNorm {
  static constexpr float kEpsilon = 1e-6F;
  at::Tensor weight;
  at::Tensor bias;
};

// 3 x 3, with stride 2.
struct MaxPool {
  int padding = 1;
};

// Global average pooling.
struct AveragePool {};

// x + project(expand(norm(depthwise(x)))), where expand and project are 1 x 1.
struct ConvNextBlock {
  Convolution depthwise;
  LayerNorm norm;
  Convolution expand;
  Convolution project;
};

// path(x) + shortcut(x). The last convolution's activation applies to that sum.
struct ResidualBlock {
  std::vector<Convolution> path;
  std::optional<Convolution> shortcut;
};

// Turns a feature map into tokens: adds `table` to the pixels, and appends any class token.
struct PositionEmbedding {
  at::Tensor table;        // [pixels, channels]
  at::Tensor class_token;  // [channels], or undefined
};

// x + project(attention(expand(norm(x)))), where expand computes the queries, keys and values.
struct Attention {
  static constexpr int kMinSide = 3;
  LayerNorm norm;
  Convolution expand;
  Convolution project;
};

// x + project(expand(norm(x))), where expand and project are 1 x 1.
struct FeedForward {
  LayerNorm norm;
  Convolution expand;
  Convolution project;
};

// Each head averages its channels of values(x), weighted by softmax(x . its probe).
struct AttentionPool {
  at::Tensor probes;  // [heads, channels]
  Convolution values;
};

struct DropClassToken {};

// Concatenates the class token and the mean of the other tokens.
struct ClassAndAveragePool {};

// Model files store a layer's type as its index in this variant: only append to it.
using Layer = std::variant<Convolution, LayerNorm, MaxPool, AveragePool, ConvNextBlock,
                           ResidualBlock, PositionEmbedding, Attention, FeedForward, AttentionPool,
                           DropClassToken, ClassAndAveragePool>;

struct Network {
  int input_size = 0;
  // The first layer's input is pixel * scale + offset, for each of red, green and blue.
  std::array<float, 3> scale{};
  std::array<float, 3> offset{};
  std::vector<Layer> layers;
  int feature_count = 0;
  // Every later layer inherits the first layer's rounding error, so that layer runs in float32
  // unless it is expensive and tolerates bfloat16.
  bool allows_bfloat16_stem = false;
  // The number of leading layers that int8 quantization would degrade too much.
  size_t unquantized_layer_count = 0;
  // The same, for the coarser weights of cpu/kernels/int16_accumulation_kernels.h.
  size_t int16_unquantized_layer_count = 0;
  // For each LAYER of NAME:LAYER, the number of layers that compute it.
  std::map<std::string, size_t> named_outputs;

  // These name the output of the layers appended so far. A later call for a name overrides.
  void mark_stage_end(int stage);
  void mark_trunk_end();

  FeatureMapShape get_output_shape() const;
};

// Calls the builder in architectures/ that the manifest names. The result may view `weights`.
Network build_network(const Manifest& manifest, const Safetensors& weights);

// Returns the prefix of `network` that computes the features of `spec`, with any pooling.
Network truncate_network(Network network, const BackboneSpec& spec);

}  // namespace pga::nn
