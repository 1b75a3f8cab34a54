// Vision transformers (Dosovitskiy et al. 2021), and SigLIP's for text. Tensor names are those of
// Hugging Face.

#include <ATen/ops/cat.h>
#include <ATen/ops/upsample_bicubic2d.h>

#include <cmath>
#include <stdexcept>

#include "common/text.h"
#include "nn/architectures/architectures.h"

namespace pga::nn {
namespace {

struct BlockNames {
  std::string prefix;  // A tensor's name is this, the block's index and one of the rest.
  std::string first_norm;
  std::array<std::string, 3> qkv;
  std::string attention_output;
  std::string second_norm;
};

FeedForward read_feed_forward(WeightReader& weights, const std::string& block,
                              const std::string& norm) {
  return {weights.read_layer_norm(block + norm),
          weights.read_convolution(block + ".mlp.fc1", 1, 0, Activation::kGelu),
          weights.read_convolution(block + ".mlp.fc2")};
}

void append_blocks(WeightReader& weights, const BlockNames& names, Network& network) {
  const auto get_block_name = [&](int index) { return names.prefix + std::to_string(index); };
  int block_count = 0;
  while (weights.contains(get_block_name(block_count) + ".mlp.fc1.weight")) ++block_count;
  for (int index = 0; index < block_count; ++index) {
    const std::string block = get_block_name(index);
    std::vector<at::Tensor> matrices;
    std::vector<at::Tensor> biases;
    for (const std::string& suffix : names.qkv) {
      matrices.push_back(weights.read_tensor(block + suffix + ".weight"));
      biases.push_back(weights.read_tensor(block + suffix + ".bias"));
    }
    Attention attention{weights.read_layer_norm(block + names.first_norm),
                        make_linear(at::cat(matrices), at::cat(biases)),
                        weights.read_convolution(block + names.attention_output)};
    FeedForward feed_forward = read_feed_forward(weights, block, names.second_norm);
    if (weights.contains(block + ".layer_scale1.lambda1")) {
      fold_output_scales(attention.project, weights.read_tensor(block + ".layer_scale1.lambda1"));
      fold_output_scales(feed_forward.project,
                         weights.read_tensor(block + ".layer_scale2.lambda1"));
    }
    network.mark_trunk_end();
    network.layers.insert(network.layers.end(), {attention, feed_forward});
    network.mark_stage_end(4 * index / block_count + 1);
  }
}

// Returns the number of patches along a side.
int64_t append_patch_embedding(WeightReader& weights, const std::string& name,
                               const Manifest& manifest, Network& network) {
  Convolution patches = weights.read_convolution(name);
  if (patches.weight.size(0) != int64_t{manifest.head_count} * kHeadDimension) {
    throw std::invalid_argument(format_text(
        "the manifest has {} \"heads\" of {} channels each, but the weights have {} channels",
        manifest.head_count, kHeadDimension, patches.weight.size(0)));
  }
  patches.stride = std::max(static_cast<int>(patches.weight.size(2)), 1);
  network.layers.emplace_back(patches);
  return manifest.input_size / patches.stride;
}

BlockNames get_siglip_block_names(const std::string& tower) {
  return {tower + ".encoder.layers.",
          ".layer_norm1",
          {".self_attn.q_proj", ".self_attn.k_proj", ".self_attn.v_proj"},
          ".self_attn.out_proj",
          ".layer_norm2"};
}

// The query is a learned constant, so its product with the key weights is precomputed. The key
// bias adds the same term to every score, which softmax cancels.
AttentionPool read_siglip_pool(WeightReader& weights) {
  const auto matrices = weights.read_tensor("vision_model.head.attention.in_proj_weight").chunk(3);
  const auto biases = weights.read_tensor("vision_model.head.attention.in_proj_bias").chunk(3);
  const at::Tensor query =
      matrices.at(0).mv(weights.read_tensor("vision_model.head.probe").flatten()).add(biases.at(0));
  const at::Tensor probes =
      matrices.at(1).mul(query.unsqueeze(1)).unflatten(0, {-1, kHeadDimension}).sum(1);
  return {probes.div(std::sqrt(kHeadDimension)), make_linear(matrices.at(2), biases.at(2))};
}

}  // namespace

// Oquab et al. 2023, "DINOv2: Learning Robust Visual Features without Supervision".
void build_dinov2(WeightReader& weights, const Manifest& manifest, Network& network) {
  const int64_t side =
      append_patch_embedding(weights, "embeddings.patch_embeddings.projection", manifest, network);
  // Row 0 is the class token's. The others were trained at a larger input size, and are resampled.
  const at::Tensor positions = weights.read_tensor("embeddings.position_embeddings").select(0, 0);
  const int64_t pretrained_side = std::lround(std::sqrt(positions.size(0)));
  const at::Tensor pretrained =
      positions.slice(0, 1).t().reshape({1, -1, pretrained_side, pretrained_side});
  network.layers.emplace_back(PositionEmbedding{
      at::upsample_bicubic2d(pretrained, {side, side}, false).flatten(2).select(0, 0).t(),
      weights.read_tensor("embeddings.cls_token").flatten().add(positions.select(0, 0))});
  // The first two blocks: with int16 accumulation, cosine similarity to float32 can fall to 0.994.
  network.int16_unquantized_layer_count = network.layers.size() + 4;
  append_blocks(
      weights,
      {"encoder.layer.",
       ".norm1",
       {".attention.attention.query", ".attention.attention.key", ".attention.attention.value"},
       ".attention.output.dense",
       ".norm2"},
      network);
  network.layers.insert(network.layers.end(),
                        {weights.read_layer_norm("layernorm"), ClassAndAveragePool{}});
  weights.check_all_read({"embeddings.mask_token"});
}

// Zhai et al. 2023, "Sigmoid Loss for Language Image Pre-Training". It was trained with the tanh
// approximation of GELU, which is within 5e-4 of the exact function.
void build_siglip(WeightReader& weights, const Manifest& manifest, Network& network) {
  append_patch_embedding(weights, "vision_model.embeddings.patch_embedding", manifest, network);
  auto& layers = network.layers;
  layers.emplace_back(
      PositionEmbedding{weights.read_tensor("vision_model.embeddings.position_embedding.weight")});
  // The first block: in int8, cosine similarity to float32 can fall to 0.991.
  network.unquantized_layer_count = network.int16_unquantized_layer_count = layers.size() + 2;
  append_blocks(weights, get_siglip_block_names("vision_model"), network);
  layers.insert(layers.end(),
                {weights.read_layer_norm("vision_model.post_layernorm"), read_siglip_pool(weights),
                 weights.read_convolution("vision_model.head.attention.out_proj")});
  network.mark_trunk_end();
  layers.emplace_back(read_feed_forward(weights, "vision_model.head", ".layernorm"));
  weights.check_all_read({"text_model.", "logit_"});
}

TextNetwork build_siglip_text(WeightReader& weights) {
  Network encoder;
  append_blocks(weights, get_siglip_block_names("text_model"), encoder);
  return {weights.read_tensor("text_model.embeddings.token_embedding.weight"),
          {weights.read_tensor("text_model.embeddings.position_embedding.weight")},
          std::move(encoder.layers),
          weights.read_layer_norm("text_model.final_layer_norm"),
          weights.read_convolution("text_model.head")};
}

}  // namespace pga::nn
