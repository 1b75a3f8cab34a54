#include "nn/torch_executor.h"

#include <ATen/ops/addcmul.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/max_pool2d.h>
#include <ATen/ops/scaled_dot_product_attention.h>
#include <ATen/ops/tensor.h>

#include <cmath>

#include "nn/layer_fields.h"

namespace pga::nn {
namespace {

at::Tensor to_channels_first(const at::Tensor& x) {
  return x.permute({0, 3, 1, 2});
}

at::Tensor to_channels_last(const at::Tensor& x) {
  return x.permute({0, 2, 3, 1});
}

at::Tensor apply_activation(at::Tensor x, Activation activation) {
  if (activation == Activation::kRelu) x.relu_();
  if (activation == Activation::kGelu) at::gelu_(x);
  return x;
}

at::Tensor convolve(const Convolution& layer, const at::Tensor& x) {
  if (layer.weight.size(2) == 1 && layer.stride == 1) {
    return at::linear(x, layer.weight.flatten(1), layer.bias);
  }
  const int64_t groups = x.size(3) / layer.weight.size(1);
  return to_channels_last(at::conv2d(to_channels_first(x), layer.weight, layer.bias, layer.stride,
                                     layer.padding, 1, groups));
}

at::Tensor forward(const Convolution& layer, const at::Tensor& x) {
  return apply_activation(convolve(layer, x), layer.activation);
}

at::Tensor forward(const LayerNorm& layer, const at::Tensor& x) {
  return at::layer_norm(x, x.size(3), layer.weight, layer.bias, LayerNorm::kEpsilon);
}

at::Tensor forward(const MaxPool& pool, const at::Tensor& x) {
  return to_channels_last(at::max_pool2d(to_channels_first(x), 3, 2, pool.padding));
}

at::Tensor forward(const AveragePool&, const at::Tensor& x) {
  return x.mean({1, 2}, true);
}

at::Tensor forward(const ConvNextBlock& block, const at::Tensor& x) {
  return forward(block.project,
                 forward(block.expand, forward(block.norm, forward(block.depthwise, x))))
      .add_(x);
}

at::Tensor forward(const ResidualBlock& block, const at::Tensor& x) {
  at::Tensor y = x;
  for (size_t i = 0; i + 1 < block.path.size(); ++i) y = forward(block.path[i], y);
  y = convolve(block.path.back(), y).add_(block.shortcut ? forward(*block.shortcut, x) : x);
  return apply_activation(y, block.path.back().activation);
}

at::Tensor forward(const PositionEmbedding& layer, const at::Tensor& x) {
  at::Tensor tokens = x.add(layer.table.view(x.sizes().slice(1)));
  if (!layer.class_token.defined()) return tokens;
  return at::cat({tokens.flatten(1, 2), layer.class_token.expand({x.size(0), 1, -1})}, 1)
      .unsqueeze(1);
}

// Returns [image, head, token, channel].
at::Tensor split_heads(const at::Tensor& x) {
  return x.flatten(1, 2).unflatten(2, {-1, kHeadDimension}).transpose(1, 2);
}

at::Tensor forward(const Attention& block, const at::Tensor& x) {
  const auto qkv = split_heads(forward(block.expand, forward(block.norm, x))).chunk(3, 1);
  const at::Tensor attended = at::scaled_dot_product_attention(qkv[0], qkv[1], qkv[2]);
  return forward(block.project, attended.transpose(1, 2).reshape(x.sizes())).add_(x);
}

at::Tensor forward(const FeedForward& block, const at::Tensor& x) {
  return forward(block.project, forward(block.expand, forward(block.norm, x))).add_(x);
}

at::Tensor forward(const AttentionPool& pool, const at::Tensor& x) {
  const at::Tensor weights = at::linear(x.flatten(1, 2), pool.probes).softmax(1).transpose(1, 2);
  return weights.unsqueeze(2)
      .matmul(split_heads(forward(pool.values, x)))
      .reshape({x.size(0), 1, 1, -1});
}

at::Tensor forward(const DropClassToken&, const at::Tensor& x) {
  const int64_t side = std::lround(std::sqrt(x.size(2) - 1));
  return x.slice(2, 0, -1).reshape({x.size(0), side, side, -1});
}

at::Tensor forward(const ClassAndAveragePool&, const at::Tensor& x) {
  return at::cat({x.slice(2, -1), x.slice(2, 0, -1).mean(2, true)}, 3);
}

}  // namespace

TorchStep make_normalization_step(const Network& network, at::TensorOptions options) {
  const auto upload = [&](at::ArrayRef<float> values) {
    return at::tensor(values).to(options.device());
  };
  return [options, scale = upload(network.scale),
          offset = upload(network.offset)](const at::Tensor& pixels) {
    at::Tensor x = at::empty(pixels.sizes(), options);
    at::addcmul_out(x, offset, pixels, scale);
    return x;
  };
}

at::Tensor run_layer(const Layer& layer, const at::Tensor& x) {
  return std::visit([&](const auto& typed) { return forward(typed, x); }, layer).contiguous();
}

Layer copy_layer(Layer layer, at::TensorOptions options) {
  for_each_tensor(layer, [&](at::Tensor& tensor) {
    const auto layout =
        tensor.dim() == 4 ? at::MemoryFormat::ChannelsLast : at::MemoryFormat::Contiguous;
    tensor = tensor.to(options, false, true, layout);
  });
  return layer;
}

TorchStep make_torch_step(const Layer& layer, at::TensorOptions options) {
  return std::bind_front(run_layer, copy_layer(layer, options));
}

at::Tensor run_steps(std::span<const TorchStep> steps, at::Tensor pixels) {
  for (const TorchStep& step : steps) pixels = step(pixels);
  return pixels.flatten(1);
}

at::Tensor compute_reference_features(const Network& network, const at::Tensor& pixels) {
  std::vector steps{make_normalization_step(network, at::kFloat)};
  for (const Layer& layer : network.layers) steps.push_back(make_torch_step(layer, at::kFloat));
  return run_steps(steps, pixels);
}

}  // namespace pga::nn
