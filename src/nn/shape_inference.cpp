#include "nn/shape_inference.h"

#include <stdexcept>

#include "common/text.h"

namespace pga::nn {
namespace {

using Shape = FeatureMapShape;

template <typename... Values>
void require(bool condition, std::format_string<const Values&...> message,
             const Values&... values) {
  if (condition) return;
  throw std::invalid_argument("a layer does not fit its input: " + format_text(message, values...));
}

void require_sizes(std::string_view name, const at::Tensor& tensor, at::IntArrayRef expected) {
  require(tensor.defined(), "{} is missing", name);
  require(tensor.sizes() == expected, "{} has shape {}, expected {}", name,
          c10::str(tensor.sizes()), c10::str(expected));
}

void require_within_limits(Shape shape) {
  require(shape.is_within_limits(), "a feature map of {0} x {0} x {1} is out of range", shape.side,
          shape.channels);
}

void require_output(Shape actual, Shape expected) {
  require(actual == expected, "its output is {0} x {0} x {1}, expected {2} x {2} x {3}",
          actual.side, actual.channels, expected.side, expected.channels);
}

void require_class_token(Shape input, bool is_expected) {
  require(input.has_class_token == is_expected, "expected an input {} a class token",
          is_expected ? "with" : "without");
}

void require_whole_heads(Shape input) {
  require(input.channels % kHeadDimension == 0, "{} channels are not a multiple of {}",
          input.channels, kHeadDimension);
}

Shape infer_window_shape(Shape input, int64_t kernel_size, int stride, int padding) {
  require_class_token(input, false);
  require(stride >= 1 && padding >= 0 && padding <= (kernel_size - 1) / 2 && kernel_size >= 1 &&
              kernel_size <= input.side + 2 * padding,
          "kernel size {}, stride {} and padding {} are invalid for a side of {}", kernel_size,
          stride, padding, input.side);
  return {static_cast<int>((input.side + 2 * padding - kernel_size) / stride + 1), input.channels};
}

Shape infer_shape(const Convolution& layer, Shape input) {
  require(layer.weight.dim() == 4 && layer.weight.size(0) <= INT32_MAX,
          "weight has shape {}, expected [outputs, inputs, size, size]",
          c10::str(layer.weight.sizes()));
  const int64_t kernel_size = layer.weight.size(2);
  require_sizes("weight", layer.weight,
                {layer.weight.size(0), input.channels, kernel_size, kernel_size});
  require_sizes("bias", layer.bias, {layer.weight.size(0)});
  const bool is_pointwise = kernel_size == 1 && layer.stride == 1 && layer.padding == 0;
  Shape output =
      is_pointwise ? input : infer_window_shape(input, kernel_size, layer.stride, layer.padding);
  output.channels = static_cast<int>(layer.weight.size(0));
  require_within_limits(output);
  return output;
}

Shape infer_pointwise_shape(const Convolution& layer, Shape input) {
  const Shape output = infer_shape(layer, input);
  require(layer.weight.size(2) == 1 && layer.stride == 1,
          "kernel size is {} and stride is {}, expected 1 for both", layer.weight.size(2),
          layer.stride);
  return output;
}

Shape infer_shape(const LayerNorm& layer, Shape input) {
  require_sizes("layer norm weight", layer.weight, {input.channels});
  require_sizes("layer norm bias", layer.bias, {input.channels});
  return input;
}

Shape infer_shape(const MaxPool& pool, Shape input) {
  return infer_window_shape(input, 3, 2, pool.padding);
}

Shape infer_shape(const AveragePool&, Shape input) {
  require_class_token(input, false);
  return {1, input.channels};
}

Shape infer_shape(const FeedForward& block, Shape input) {
  const Shape hidden = infer_pointwise_shape(block.expand, infer_shape(block.norm, input));
  require_output(infer_pointwise_shape(block.project, hidden), input);
  return input;
}

Shape infer_shape(const ConvNextBlock& block, Shape input) {
  const Convolution& depthwise = block.depthwise;
  const int64_t kernel_size = 2 * int64_t{depthwise.padding} + 1;
  require_sizes("depthwise weight", depthwise.weight,
                {input.channels, 1, kernel_size, kernel_size});
  require_sizes("depthwise bias", depthwise.bias, {input.channels});
  require(kernel_size > 1 && depthwise.stride == 1,
          "depthwise kernel size is {} and stride is {}, expected at least 3 and 1", kernel_size,
          depthwise.stride);
  require_class_token(input, false);
  return infer_shape(FeedForward{block.norm, block.expand, block.project}, input);
}

Shape infer_shape(const ResidualBlock& block, Shape input) {
  Shape output = input;
  for (const Convolution& layer : block.path) output = infer_shape(layer, output);
  require(block.path.size() >= 2, "a residual block has {} convolutions, expected at least 2",
          block.path.size());
  require_output(output, block.shortcut ? infer_shape(*block.shortcut, input) : input);
  return output;
}

Shape infer_shape(const PositionEmbedding& layer, Shape input) {
  require_class_token(input, false);
  require_sizes("position embedding", layer.table, {input.get_pixel_count(), input.channels});
  if (layer.class_token.defined())
    require_sizes("class token", layer.class_token, {input.channels});
  return {input.side, input.channels, layer.class_token.defined()};
}

Shape infer_shape(const Attention& block, Shape input) {
  require_whole_heads(input);
  require(input.side >= Attention::kMinSide, "attention has a side of {}, expected at least {}",
          input.side, Attention::kMinSide);
  require_output(infer_pointwise_shape(block.expand, infer_shape(block.norm, input)),
                 {input.side, 3 * input.channels, input.has_class_token});
  require_output(infer_pointwise_shape(block.project, input), input);
  return input;
}

Shape infer_shape(const AttentionPool& pool, Shape input) {
  require_whole_heads(input);
  require_output(infer_pointwise_shape(pool.values, input), input);
  require_sizes("probes", pool.probes, {input.channels / kHeadDimension, input.channels});
  return {1, input.channels};
}

Shape infer_shape(const DropClassToken&, Shape input) {
  require_class_token(input, true);
  return {input.side, input.channels};
}

Shape infer_shape(const ClassAndAveragePool&, Shape input) {
  require_class_token(input, true);
  return {1, 2 * input.channels};
}

}  // namespace

FeatureMapShape infer_output_shape(std::span<const Layer> layers, FeatureMapShape input) {
  require_within_limits(input);
  for (const Layer& layer : layers) {
    input = std::visit([&](const auto& typed) { return infer_shape(typed, input); }, layer);
    require_within_limits(input);
  }
  return input;
}

}  // namespace pga::nn
