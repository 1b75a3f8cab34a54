#pragma once

#include <cmath>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

namespace pga::model {

// The value of each word in a row's bag-of-words vector, which has unit L2 norm.
inline float compute_word_value(size_t word_count) {
  return word_count > 0 ? 1 / std::sqrt(static_cast<float>(word_count)) : 0;
}

// Maps the input words that a model recognizes to indices. Words match as labels do.
class WordIndex {
 public:
  explicit WordIndex(std::vector<std::string> words);

  const std::vector<std::string>& get_words() const { return words_; }
  std::optional<int> find(const std::string& word) const;

  // The sorted, distinct indices of the words in `texts`. A text that is not itself an indexed word
  // is tokenized.
  std::vector<int> find_indices(std::span<const std::string> texts) const;

 private:
  std::vector<std::string> words_;
  std::unordered_map<std::string, int> index_by_key_;
};

}  // namespace pga::model
