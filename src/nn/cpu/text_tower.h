#pragma once

#include <string_view>
#include <vector>

#include "nn/backbone.h"
#include "nn/tokenizer.h"

namespace pga::nn {

// SigLIP's text encoder, whose embeddings share a space with its image features. It runs on the
// CPU, and is thread-safe.
class TextTower {
 public:
  TextTower(const Manifest& manifest, Precision precision);

  const Tokenizer& get_tokenizer() const { return tokenizer_; }

  // The embedding is not normalized.
  std::vector<float> embed_text(std::string_view utf8, const YieldCallback& yield) const;

 private:
  Tokenizer tokenizer_;
  std::function<std::vector<float>(std::span<const int> tokens, const YieldCallback&)> forward_;
};

}  // namespace pga::nn
