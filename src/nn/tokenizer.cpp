#include "nn/tokenizer.h"

#include <sentencepiece_processor.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "common/error.h"
#include "common/text.h"
#include "common/unicode.h"
#include "nn/weights.h"

namespace pga::nn {
namespace {

// SentencePiece itself trims and collapses whitespace.
std::string canonicalize_text(std::string_view utf8) {
  std::string text;
  while (!utf8.empty()) {
    const auto [code_point, byte_count] = decode_first_character(utf8);
    utf8.remove_prefix(byte_count);
    if (code_point < 0x80 && std::ispunct(static_cast<int>(code_point)) != 0) continue;
    const int lower =
        is_whitespace(code_point) ? ' ' : utf8proc_tolower(static_cast<int>(code_point));
    std::array<utf8proc_uint8_t, 4> encoded{};
    text.append(encoded.begin(), encoded.begin() + utf8proc_encode_char(lower, encoded.data()));
  }
  return text;
}

}  // namespace

Tokenizer::Tokenizer(const Manifest& manifest)
    : processor_(std::make_shared<sentencepiece::SentencePieceProcessor>()) {
  if (!processor_->LoadFromSerializedProto(read_tokenizer(manifest)).ok() ||
      processor_->eos_id() < 0) {
    throw Error(
        sqlstate::kDataCorrupted,
        "the tokenizer of backbone " + quote_name(manifest.name) +
            " is not a SentencePiece model with an end-of-sequence token",
        "Check " + manifest.tokenizer_path.string() + " against docs/reference/backbones.md.");
  }
}

int Tokenizer::get_vocabulary_size() const {
  return processor_->GetPieceSize();
}

std::vector<int> Tokenizer::encode(std::string_view utf8) const {
  return processor_->EncodeAsIds(canonicalize_text(utf8));
}

std::vector<int> Tokenizer::encode_padded(std::string_view utf8, size_t token_count) const {
  std::vector<int> tokens = encode(utf8);
  tokens.resize(token_count - 1, processor_->eos_id());
  tokens.push_back(processor_->eos_id());
  return tokens;
}

bool Tokenizer::has_known_token(std::string_view utf8) const {
  constexpr std::string_view kWordBoundary = "\u2581";
  return std::ranges::any_of(encode(utf8), [&](int token) {
    return !processor_->IsUnknown(token) && !processor_->IsByte(token) &&
           processor_->IdToPiece(token) != kWordBoundary;
  });
}

}  // namespace pga::nn
