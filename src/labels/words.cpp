#include "labels/words.h"

#include <functional>

#include "common/unicode.h"
#include "labels/label.h"

namespace pga::labels {

std::vector<std::string> split_words(std::string_view utf8) {
  std::vector<std::string> words;
  for (;;) {
    utf8.remove_prefix(take_prefix_while(utf8, std::not_fn(is_word_character)).size());
    const std::string_view word = take_prefix_while(utf8, is_word_character);
    if (word.empty()) return words;
    if (is_valid_label(word)) words.emplace_back(word);
    utf8.remove_prefix(word.size());
  }
}

}  // namespace pga::labels
