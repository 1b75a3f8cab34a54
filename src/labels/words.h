#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/error.h"

namespace pga::labels {

// Limits the total size of one row's texts. Throws an Error of class 22, like all errors that are
// caused by one row's data.
inline void check_words_size(std::span<const std::string> texts) {
  constexpr size_t kMaxBytes = 1 << 20;
  size_t total_bytes = 0;
  for (const std::string& text : texts) total_bytes += text.size() + 1;
  if (total_bytes <= kMaxBytes) return;
  throw Error(sqlstate::kDataException, "the words exceed the limit of 1 MB",
              "Pass only the tags or the caption of each image.");
}

// Splits text into runs of letters, digits and marks. Drops runs that are too long to be labels.
std::vector<std::string> split_words(std::string_view utf8);

}  // namespace pga::labels
