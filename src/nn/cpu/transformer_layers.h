#pragma once

// A transformer's layers on the CPU. Each processes all tokens of one image or text, in parallel.

#include "nn/cpu/layer_builder.h"

namespace pga::nn {

// Splits the tokens into equal GEMM tiles. Padding rows fill the last tile: they are computed like
// the others, but no token attends to them.
struct TokenTiling {
  explicit TokenTiling(FeatureMapShape shape);

  int count_padded_rows() const { return tile_count * tile_rows; }

  int token_count;
  int channels;
  int tile_count;
  int tile_rows;
};

// `input` and `output` are [padded rows, channels] unless stated otherwise, and may be equal.
using TokenFunction = std::function<void(const float* input, float* output)>;

// The input has no padding rows.
TokenFunction make_position_embedding(const PositionEmbedding& layer, TokenTiling tiling);
TokenFunction make_attention(const Attention& block, TokenTiling tiling, GemmChain& gemms);
TokenFunction make_feed_forward(const FeedForward& block, TokenTiling tiling, GemmChain& gemms);
// The output is one row, and must not alias the input.
TokenFunction make_attention_pool(const AttentionPool& pool, TokenTiling tiling);

}  // namespace pga::nn
