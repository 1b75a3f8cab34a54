#pragma once

// A builder appends an architecture's layers to `network` and names some of their outputs. It reads
// depths and widths from the weights. architectures.cpp maps a manifest's name to its builder.

#include "nn/architectures/weight_reader.h"

namespace pga::nn {

void build_alexnet(WeightReader& weights, const Manifest& manifest, Network& network);
void build_convnext(WeightReader& weights, const Manifest& manifest, Network& network);
void build_resnet(WeightReader& weights, const Manifest& manifest, Network& network);

void build_dinov2(WeightReader& weights, const Manifest& manifest, Network& network);
void build_siglip(WeightReader& weights, const Manifest& manifest, Network& network);

// A text's embedding is head(norm(the last token after the blocks)).
struct TextNetwork {
  at::Tensor token_embeddings;  // [vocabulary size, channels]
  PositionEmbedding position_embedding;
  std::vector<Layer> blocks;  // Alternating Attention and FeedForward.
  LayerNorm norm;
  Convolution head;
};

TextNetwork build_siglip_text(WeightReader& weights);

}  // namespace pga::nn
