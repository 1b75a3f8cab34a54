#include "engine/text_embedder.h"

#include <algorithm>

#include "tensor/vector_ops.h"

namespace pga::engine {
namespace {

constexpr size_t kMaxCachedLabels = 4096;

}  // namespace

TextEmbedder::TextEmbedder(const Manifest& manifest, nn::Precision precision)
    : tower_(manifest, precision), label_embeddings_(kMaxCachedLabels) {}

std::vector<float> TextEmbedder::embed_label(std::string_view label,
                                             const nn::YieldCallback& yield) const {
  // The tokenizer would drop these separators, and join the words of "golden_retriever".
  std::string phrase(label);
  std::ranges::replace_if(
      phrase, [](char c) { return std::string_view("_-/:,|>+").contains(c); }, ' ');
  if (const auto cached = label_embeddings_.find(phrase)) return *cached;
  // Computed outside the cache's lock, so that threads embed labels concurrently.
  auto embedding = std::make_shared<std::vector<float>>(embed_caption(phrase, yield));
  return *label_embeddings_.find_or_load(phrase, 1, [&] { return embedding; });
}

std::vector<float> TextEmbedder::embed_caption(const std::string& phrase,
                                               const nn::YieldCallback& yield) const {
  if (!tower_.get_tokenizer().has_known_token(phrase)) return {};
  std::vector<float> embedding = tower_.embed_text("a photo of " + phrase, yield);
  normalize_l2(embedding);
  return embedding;
}

}  // namespace pga::engine
