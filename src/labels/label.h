#pragma once

// Validation and matching of labels. All text is UTF-8.

#include <cstddef>
#include <string>
#include <string_view>

namespace pga::labels {

inline constexpr std::size_t kMaxLabelBytes = 1024;
// Normalization can lengthen a label. Twice the label limit still fits in a GIN entry.
inline constexpr std::size_t kMaxKeyBytes = 2 * kMaxLabelBytes;
inline constexpr std::size_t kMaxLabelsPerVector = 65535;

struct ScoredLabel {
  std::string label;
  float score = 0;
};

// Removes leading and trailing Unicode whitespace.
std::string_view trim_whitespace(std::string_view utf8);

// Trims `utf8` and replaces each run of whitespace with one space.
std::string collapse_whitespace(std::string_view utf8);

// Two labels match if their match keys are equal. The key is the label case-folded, normalized to
// NFKC and trimmed, so it is empty for a blank label. Throws on invalid UTF-8.
std::string make_match_key(std::string_view utf8);

// Unicode folds the capital İ to i and a combining dot. A match key drops that dot; a dotted key
// keeps it. Dotted keys are stored in query terms, in vectors written before 0.4.0, and for a label
// whose undotted spelling is in the same vector.
std::string make_dotted_key(std::string_view utf8);

inline bool has_dotted_i(std::string_view bytes) {
  return bytes.contains('\xCC') && bytes.contains("i\xCC\x87");
}

// Converts a dotted key to a match key.
std::string remove_i_dots(std::string_view key);

// Returns the match key. Throws if a vector or a query cannot hold `label`.
std::string make_checked_key(std::string_view label);
void check_label(std::string_view label);
// Whether make_checked_key accepts `utf8`, which must be valid UTF-8.
bool is_valid_label(std::string_view utf8);

// Throws if `count` exceeds kMaxLabelsPerVector.
void check_label_count(std::size_t count);

}  // namespace pga::labels
