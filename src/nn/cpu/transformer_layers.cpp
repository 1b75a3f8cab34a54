#include "nn/cpu/transformer_layers.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "nn/cpu/kernels/attention_kernels.h"
#include "tensor/parallel.h"

namespace pga::nn {
namespace {

// A larger tile and its hidden activations would not fit the L2 cache.
constexpr int kMaxTileElements = 100'000;

// One strip at a time, which stays in the L1 cache until it is in `gemm_input`.
void set_normalized_rows(const LayerNormFunction& normalize, const float* tile, TokenTiling tiling,
                         GemmInput& gemm_input) {
  thread_local AlignedBuffer<float> buffer;
  float* const strip = buffer.reserve(kStripRows * tiling.channels);
  for (int row = 0; row < tiling.tile_rows; row += kStripRows) {
    const int count = std::min(kStripRows, tiling.tile_rows - row);
    std::copy_n(tile + row * tiling.channels, count * tiling.channels, strip);
    normalize(strip, count);
    gemm_input.set_rows(row, count, strip);
  }
}

// Not tensor's dot(), which sums in another order: features would differ from those already stored.
float compute_row_dot(const float* left, const float* right, int count) {
  float sum = 0;
#pragma omp simd reduction(+ : sum) simdlen(16)
  for (int i = 0; i < count; ++i) sum += left[i] * right[i];
  return sum;
}

// Returns the mean of the tokens, weighted by softmax(token . probe).
std::vector<float> compute_weighted_mean(const float* tokens, TokenTiling tiling,
                                         const float* probe) {
  std::vector<float> weights(tiling.token_count);
  for (int i = 0; i < tiling.token_count; ++i) {
    weights[i] = compute_row_dot(tokens + i * tiling.channels, probe, tiling.channels);
  }
  const float max_score = std::ranges::max(weights);
  for (float& weight : weights) weight = std::exp(weight - max_score);
  const float total = std::accumulate(weights.begin(), weights.end(), 0.0F);
  std::vector<float> mean(tiling.channels);
  float* const sums = mean.data();
  for (int i = 0; i < tiling.token_count; ++i, tokens += tiling.channels) {
    const float probability = weights[i] / total;
#pragma omp simd
    for (int c = 0; c < tiling.channels; ++c) sums[c] += probability * tokens[c];
  }
  return mean;
}

}  // namespace

TokenTiling::TokenTiling(FeatureMapShape shape)
    : token_count(shape.get_pixel_count()),
      channels(shape.channels),
      tile_count((shape.size() - 1) / kMaxTileElements + 1),
      tile_rows(
          token_count == 1 ? 1 : ((token_count - 1) / (tile_count * kStripRows) + 1) * kStripRows) {
}

TokenFunction make_position_embedding(const PositionEmbedding& layer, TokenTiling tiling) {
  const std::vector<float> table = copy_to_vector(layer.table);
  std::vector<float> suffix;  // Any class token, and then the padding rows.
  if (layer.class_token.defined()) suffix = copy_to_vector(layer.class_token);
  suffix.resize(tiling.count_padded_rows() * tiling.channels - table.size());
  return [table, suffix](const float* patches, float* tokens) {
    std::ranges::copy(suffix,
                      std::transform(table.begin(), table.end(), patches, tokens, std::plus()));
  };
}

TokenFunction make_attention(const Attention& block, TokenTiling tiling, GemmChain& gemms) {
  const auto expand = gemms.append(block.expand, tiling.tile_rows);
  const bool use_bfloat16 =
      gemms.get_precision() != Precision::kFloat32 &&
      select_gemm_config(Precision::kBfloat16).microkernel == MicrokernelType::kDotProduct;
  return
      [tiling, use_bfloat16, normalize = make_layer_norm(block.norm), expand,
       project = gemms.append(block.project, tiling.tile_rows)](const float* input, float* output) {
        const ptrdiff_t width = tiling.channels;
        const ptrdiff_t tile_size = tiling.tile_rows * width;
        thread_local AlignedBuffer<float> buffer;
        thread_local GemmInput gemm_input;
        float* const attended = buffer.reserve(4 * tiling.tile_count * tile_size);
        float* const qkv = attended + tiling.tile_count * tile_size;

        parallel_for(tiling.tile_count, [&](int tile) {
          expand->reshape_input(gemm_input);
          set_normalized_rows(normalize, input + tile * tile_size, tiling, gemm_input);
          expand->run(gemm_input, nullptr, qkv + 3 * tile * tile_size);
        });
        parallel_for(tiling.channels / kHeadDimension, [&](int head) {
          const float* const queries = qkv + head * kHeadDimension;
          compute_attention({tiling.token_count, queries, queries + width, queries + 2 * width,
                             3 * width, attended + head * kHeadDimension, width, use_bfloat16});
        });
        std::fill(attended + tiling.token_count * width, qkv, 0.0F);
        parallel_for(tiling.tile_count, [&](int tile) {
          project->reshape_input(gemm_input);
          gemm_input.set_rows(0, tiling.tile_rows, attended + tile * tile_size);
          project->run(gemm_input, input + tile * tile_size, output + tile * tile_size);
        });
      };
}

TokenFunction make_feed_forward(const FeedForward& block, TokenTiling tiling, GemmChain& gemms) {
  const auto expand = gemms.append(block.expand, tiling.tile_rows);
  return
      [tiling, normalize = make_layer_norm(block.norm), expand,
       project = gemms.append(block.project, tiling.tile_rows)](const float* input, float* output) {
        parallel_for(tiling.tile_count, [&](int tile) {
          const ptrdiff_t offset = tile * tiling.tile_rows * tiling.channels;
          thread_local GemmInput normalized;
          thread_local GemmInput hidden;
          expand->reshape_input(normalized);
          project->reshape_input(hidden);
          set_normalized_rows(normalize, input + offset, tiling, normalized);
          expand->run(normalized, hidden);
          project->run(hidden, input + offset, output + offset);
        });
      };
}

TokenFunction make_attention_pool(const AttentionPool& pool, TokenTiling tiling) {
  return [tiling, probes = copy_to_vector(pool.probes),
          weights = copy_to_vector(pool.values.weight),
          bias = copy_to_vector(pool.values.bias)](const float* tokens, float* pooled) {
    parallel_for(tiling.channels / kHeadDimension, [&](int head) {
      const std::vector<float> mean =
          compute_weighted_mean(tokens, tiling, &probes[head * tiling.channels]);
      for (int c = head * kHeadDimension; c < (head + 1) * kHeadDimension; ++c) {
        pooled[c] =
            bias[c] + compute_row_dot(&weights[c * tiling.channels], mean.data(), tiling.channels);
      }
    });
  };
}

}  // namespace pga::nn
