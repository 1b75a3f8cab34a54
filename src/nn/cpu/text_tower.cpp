#include "nn/cpu/text_tower.h"

#include <ATen/core/Tensor.h>

#include <algorithm>
#include <stdexcept>

#include "common/text.h"
#include "nn/architectures/architectures.h"
#include "nn/cpu/transformer_layers.h"
#include "nn/shape_inference.h"
#include "nn/weights.h"
#include "tensor/aligned_buffer.h"

namespace pga::nn {
namespace {

// The transformer's layers treat a text's tokens as a square feature map.
constexpr int kTextSide = 8;
constexpr size_t kContextLength = size_t{kTextSide} * kTextSide;

class TextForward {
 public:
  TextForward(const TextNetwork& network, Precision precision)
      : token_embeddings_(network.token_embeddings.to(at::kHalf, false, true)),
        tiling_({kTextSide, static_cast<int>(network.token_embeddings.size(1))}),
        normalize_(make_layer_norm(network.norm)),
        feature_count_(network.head.bias.numel()) {
    head_ = GemmChain().append(network.head, 1);  // In float32: it multiplies only one row.
    GemmChain gemms;
    gemms.set_config(select_gemm_config(precision));
    steps_.push_back(make_position_embedding(network.position_embedding, tiling_));
    const std::span blocks = network.blocks;
    for (size_t i = 0; i < blocks.size(); i += 2) {
      steps_.push_back(make_attention(std::get<Attention>(blocks[i]), tiling_, gemms));
      steps_.push_back(make_feed_forward(std::get<FeedForward>(blocks[i + 1]), tiling_, gemms));
    }
  }

  std::vector<float> operator()(std::span<const int> tokens, const YieldCallback& yield) const {
    const ptrdiff_t width = tiling_.channels;
    thread_local AlignedBuffer<float> buffer;
    float* const rows = buffer.reserve(tiling_.count_padded_rows() * width);
    for (ptrdiff_t i = 0; i < tiling_.token_count; ++i) {
      std::copy_n(token_embeddings_.const_data_ptr<at::Half>() + tokens[i] * width, width,
                  rows + i * width);
    }
    for (const TokenFunction& step : steps_) {
      yield();
      step(rows, rows);
    }
    float* const last_token = rows + (tiling_.token_count - 1) * width;
    normalize_(last_token, 1);
    thread_local GemmInput pooled;
    head_->reshape_input(pooled);
    pooled.set_rows(0, 1, last_token);
    head_->run(pooled, nullptr, rows);
    return {rows, rows + feature_count_};
  }

 private:
  at::Tensor token_embeddings_;
  TokenTiling tiling_;
  LayerNormFunction normalize_;
  int64_t feature_count_;
  std::vector<TokenFunction> steps_;
  std::shared_ptr<Gemm> head_;
};

void check_text_shapes(const TextNetwork& network, int vocabulary_size) {
  const at::Tensor& embeddings = network.token_embeddings;
  if (embeddings.dim() != 2 || embeddings.size(0) < vocabulary_size) {
    throw std::invalid_argument(
        format_text("the token embeddings have shape {}, but the tokenizer has {} tokens",
                    c10::str(embeddings.sizes()), vocabulary_size));
  }
  const FeatureMapShape input{kTextSide, static_cast<int>(embeddings.size(1))};
  infer_output_shape(network.blocks, input);
  const std::array<Layer, 3> other_layers{network.position_embedding, network.norm, network.head};
  if (const FeatureMapShape output = infer_output_shape(other_layers, input); output != input) {
    throw std::invalid_argument(
        format_text("the text head has {} outputs, expected {}", output.channels, input.channels));
  }
}

}  // namespace

TextTower::TextTower(const Manifest& manifest, Precision precision) : tokenizer_(manifest) {
  const MappedWeights weights(manifest);
  read_weights(manifest, weights.get_tensors(), [&](WeightReader& reader) {
    const TextNetwork network = build_siglip_text(reader);
    check_text_shapes(network, tokenizer_.get_vocabulary_size());
    forward_ = TextForward(network, precision);
  });
}

std::vector<float> TextTower::embed_text(std::string_view utf8, const YieldCallback& yield) const {
  return forward_(tokenizer_.encode_padded(utf8, kContextLength), yield);
}

}  // namespace pga::nn
