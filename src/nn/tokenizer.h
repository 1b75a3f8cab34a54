#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "spec/manifest.h"

namespace sentencepiece {
class SentencePieceProcessor;
}

namespace pga::nn {

// SigLIP's tokenizer: SentencePiece, after lower-casing and removing ASCII punctuation.
class Tokenizer {
 public:
  explicit Tokenizer(const Manifest& manifest);

  int get_vocabulary_size() const;

  // Returns exactly `token_count` IDs, truncated or padded with EOS. The last is always EOS.
  std::vector<int> encode_padded(std::string_view utf8, size_t token_count) const;

  // False for a text of only spaces, punctuation and out-of-vocabulary characters.
  bool has_known_token(std::string_view utf8) const;

 private:
  std::vector<int> encode(std::string_view utf8) const;

  std::shared_ptr<sentencepiece::SentencePieceProcessor> processor_;
};

}  // namespace pga::nn
