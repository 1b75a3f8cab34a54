#include "labels/statistics/frequencies.h"

#include <algorithm>
#include <map>

namespace pga::labels {

void FrequencyCounter::add(const Vector& vector) {
  ++row_count_;
  for (std::size_t i = 0; i < vector.size(); ++i) {
    if (vector.get_score(i) == 0) continue;
    LabelCounts& counts = label_counts_[vector.get_key(i).str()];
    if (counts.row_count++ == 0) counts.label = vector.get_label(i);
    for (std::size_t step = 0; step < kScoreStepCount; ++step) {
      if (vector.get_score(i) >= static_cast<float>(step + 1) / kScoreStepCount) {
        ++counts.cumulative_counts[step];
      }
    }
  }
  // Bounds the memory. Counts are exact unless the sample has more distinct labels than this.
  if (label_counts_.size() > 3 * kMaxLabelsPerVector) keep_most_common(kMaxLabelsPerVector);
}

void FrequencyCounter::keep_most_common(std::size_t count) {
  if (label_counts_.size() <= count) return;
  std::vector<decltype(label_counts_)::iterator> ranked;
  ranked.reserve(label_counts_.size());
  for (auto counts = label_counts_.begin(); counts != label_counts_.end(); ++counts) {
    ranked.push_back(counts);
  }
  const auto dropped = ranked.begin() + static_cast<std::ptrdiff_t>(count);
  std::nth_element(ranked.begin(), dropped, ranked.end(),
                   [](auto a, auto b) { return a->second.row_count > b->second.row_count; });
  max_dropped_row_count_ = std::max(max_dropped_row_count_, (*dropped)->second.row_count);
  std::for_each(dropped, ranked.end(), [&](auto counts) { label_counts_.erase(counts); });
}

Frequencies FrequencyCounter::finish() {
  keep_most_common(std::min(max_labels_, kMaxLabelsPerVector));
  const auto ratio = [](std::size_t part, std::size_t whole) {
    return static_cast<float>(part) / static_cast<float>(whole);
  };
  Frequencies result{.cutoff = ratio(max_dropped_row_count_, std::max<std::size_t>(row_count_, 1))};
  for (const auto& [key, counts] :
       std::map<std::string, LabelCounts>(label_counts_.begin(), label_counts_.end())) {
    LabelFrequency& entry =
        result.most_common.emplace_back(counts.label, ratio(counts.row_count, row_count_));
    for (std::size_t step = 0; step < kScoreStepCount; ++step) {
      entry.fractions[step] = ratio(counts.cumulative_counts[step], counts.row_count);
    }
  }
  return result;
}

double interpolate_fraction(std::span<const float, kScoreStepCount> fractions, float threshold) {
  const double position = static_cast<double>(threshold) * kScoreStepCount;
  const std::size_t step = std::min(static_cast<std::size_t>(position), kScoreStepCount - 1);
  const double previous_fraction = step == 0 ? 1 : fractions[step - 1];
  return previous_fraction +
         (fractions[step] - previous_fraction) * (position - static_cast<double>(step));
}

}  // namespace pga::labels
