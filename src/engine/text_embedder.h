#pragma once

#include "common/lru_cache.h"
#include "nn/cpu/text_tower.h"

namespace pga::engine {

// A text tower with a cache of label embeddings, which each training run on a table requests again.
class TextEmbedder {
 public:
  TextEmbedder(const Manifest& manifest, nn::Precision precision);

  // Implements ipc::EmbedText.
  std::vector<float> embed_text(std::string_view text, const nn::YieldCallback& yield) const {
    return tower_.embed_text(text, yield);
  }

  // Implements ipc::EmbedLabel.
  std::vector<float> embed_label(std::string_view label, const nn::YieldCallback& yield) const;

 private:
  std::vector<float> embed_caption(const std::string& phrase, const nn::YieldCallback& yield) const;

  nn::TextTower tower_;
  mutable LruCache<std::vector<float>> label_embeddings_;
};

}  // namespace pga::engine
