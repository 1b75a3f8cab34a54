#include "train/data/vocabulary_builder.h"

#include <algorithm>
#include <set>

#include "labels/label.h"

namespace pga::train {

std::vector<int> VocabularyBuilder::add_row(std::span<const std::string> raw_labels) {
  return add(raw_labels, 1);
}

std::vector<int> VocabularyBuilder::add_uncounted(std::span<const std::string> raw_labels) {
  return add(raw_labels, 0);
}

std::vector<int> VocabularyBuilder::add(std::span<const std::string> raw_labels, int increment) {
  std::set<int> ids;
  for (const std::string& raw_label : raw_labels) {
    const std::string spelling(labels::trim_whitespace(raw_label));
    const std::string key = labels::make_match_key(spelling);
    if (key.empty()) continue;
    const auto [key_and_id, is_new_label] = ids_by_key_.try_emplace(key, size());
    if (is_new_label) entries_.emplace_back();
    const int id = key_and_id->second;
    Entry& entry = entries_[id];
    const auto [spelling_and_count, is_new_spelling] = entry.spelling_counts.try_emplace(spelling);
    if (is_new_spelling) labels::check_label(spelling);
    spelling_and_count->second += increment;
    if (ids.insert(id).second) entry.row_count += increment;
  }
  return {ids.begin(), ids.end()};
}

std::optional<int> VocabularyBuilder::find(const std::string& spelling) const {
  const auto found = ids_by_key_.find(labels::make_match_key(spelling));
  if (found == ids_by_key_.end()) return std::nullopt;
  return found->second;
}

const std::string& VocabularyBuilder::get_spelling(int id) const {
  const auto get_count = [](const auto& spelling_and_count) { return spelling_and_count.second; };
  return std::ranges::max_element(entries_[id].spelling_counts, {}, get_count)->first;
}

std::vector<std::string> VocabularyBuilder::list_rare_labels(int64_t min_row_count) const {
  std::vector<std::string> rare_labels;
  for (int id = 0; id < size(); ++id) {
    if (get_row_count(id) < min_row_count) rare_labels.push_back(get_spelling(id));
  }
  std::ranges::sort(rare_labels);
  return rare_labels;
}

}  // namespace pga::train
