#include <ATen/Context.h>
#include <ATen/ops/randint.h>
#include <gtest/gtest.h>

#include "nn/shape_inference.h"
#include "support/random_layers.h"
#include "unit/nn/reference_check.h"

namespace pga::nn {
namespace {

constexpr int kTokenWidth = 192;
constexpr int kTokensPerSide = 23;  // Two tiles, of which the second is not full.

Network make_small_transformer(bool has_class_token) {
  Network network{
      .input_size = 4 * kTokensPerSide, .scale = {0.01, 0.01, 0.01}, .offset = {-1, -1, -1}};
  auto& layers = network.layers;
  layers = {make_random_convolution(kTokenWidth, 3, 4),
            PositionEmbedding{at::randn({kTokensPerSide * kTokensPerSide, kTokenWidth}),
                              has_class_token ? at::randn({kTokenWidth}) : at::Tensor()},
            make_random_attention(kTokenWidth), make_random_feed_forward(kTokenWidth)};
  network.mark_stage_end(1);
  network.mark_trunk_end();
  layers.insert(layers.end(), {make_random_attention(kTokenWidth), make_random_norm(kTokenWidth)});
  if (has_class_token) {
    layers.emplace_back(ClassAndAveragePool{});
  } else {
    layers.insert(layers.end(), {AttentionPool{at::randn({3, kTokenWidth}).div(4),
                                               make_random_convolution(kTokenWidth, kTokenWidth)},
                                 make_random_feed_forward(kTokenWidth)});
  }
  network.named_outputs[std::string(kPooledLayer)] = layers.size();
  return network;
}

TEST(Transformer, EveryLayerMatchesTheReferenceAtAnyBatchSize) {
  at::manual_seed(1);
  const at::Tensor pixels =
      at::randint(256, {2, 4 * kTokensPerSide, 4 * kTokensPerSide, 3}, at::kByte);
  for (const bool has_class_token : {false, true}) {
    const Network full_network = make_small_transformer(has_class_token);
    for (const char* argument : {"t", "t:stage1", "t:stage1/map", "t:trunk/map"}) {
      SCOPED_TRACE(argument);
      expect_match_with_reference(
          truncate_network(full_network, parse_backbone_specs(argument).front()), pixels);
    }
  }
}

TEST(Transformer, MismatchedShapesAreRejected) {
  const auto infer_shape = [](const Layer& layer, FeatureMapShape input) {
    infer_output_shape({&layer, 1}, input);
  };
  EXPECT_NO_THROW(infer_shape(make_random_attention(64), {3, 64}));
  EXPECT_THROW(infer_shape(make_random_attention(64), {2, 64}), std::invalid_argument);
  EXPECT_THROW(infer_shape(make_random_attention(64), {3, 128}), std::invalid_argument);
  EXPECT_THROW(infer_shape(make_random_attention(80), {3, 80}), std::invalid_argument);
  EXPECT_THROW(infer_shape(PositionEmbedding{at::randn({8, 64})}, {3, 64}), std::invalid_argument);
  EXPECT_THROW(infer_shape(ClassAndAveragePool{}, {3, 64}), std::invalid_argument);
}

}  // namespace
}  // namespace pga::nn
