#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

namespace pga::train {

// Assigns IDs to the labels or words of a table in order of appearance, and counts their rows.
// Spellings with the same match key share an ID.
class VocabularyBuilder {
 public:
  // Returns the IDs of one row's labels, ascending, without blanks or duplicates.
  std::vector<int> add_row(std::span<const std::string> raw_labels);
  // Like add_row, but increments no row count or spelling count. For rejected labels.
  std::vector<int> add_uncounted(std::span<const std::string> raw_labels);

  int size() const { return static_cast<int>(entries_.size()); }
  int64_t get_row_count(int id) const { return entries_[id].row_count; }
  std::optional<int> find(const std::string& spelling) const;

  // The most frequent spelling, trimmed. Ties go to the first in byte order.
  const std::string& get_spelling(int id) const;

  // The spellings of the labels of fewer than `min_row_count` rows, in byte order.
  std::vector<std::string> list_rare_labels(int64_t min_row_count) const;

 private:
  struct Entry {
    int64_t row_count = 0;
    std::map<std::string, int64_t> spelling_counts;
  };

  std::vector<int> add(std::span<const std::string> raw_labels, int increment);

  std::unordered_map<std::string, int> ids_by_key_;
  std::vector<Entry> entries_;
};

}  // namespace pga::train
