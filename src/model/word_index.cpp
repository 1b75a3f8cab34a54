#include "model/word_index.h"

#include <set>

#include "labels/label.h"
#include "labels/words.h"

namespace pga::model {

WordIndex::WordIndex(std::vector<std::string> words) : words_(std::move(words)) {
  for (int index = 0; index < std::ssize(words_); ++index) {
    index_by_key_.emplace(labels::make_match_key(words_[index]), index);
  }
}

std::optional<int> WordIndex::find(const std::string& word) const {
  const auto entry = index_by_key_.find(labels::make_match_key(word));
  return entry == index_by_key_.end() ? std::nullopt : std::optional(entry->second);
}

std::vector<int> WordIndex::find_indices(std::span<const std::string> texts) const {
  std::set<int> indices;
  for (const std::string& text : texts) {
    if (const std::optional<int> index = find(text)) {
      indices.insert(*index);
      continue;
    }
    for (const std::string& word : labels::split_words(text)) {
      if (const std::optional<int> index = find(word)) indices.insert(*index);
    }
  }
  return {indices.begin(), indices.end()};
}

}  // namespace pga::model
