#pragma once

// Label frequencies in a sample of rows.

#include <array>
#include <cstddef>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "labels/vector.h"

namespace pga::labels {

// Among the rows that have a label, the fractions with a score of at least 0.1, 0.2, ..., 1.
inline constexpr std::size_t kScoreStepCount = 10;
using ScoreFractions = std::array<float, kScoreStepCount>;

struct LabelFrequency {
  std::string label;
  float frequency;
  ScoreFractions fractions;
};

struct Frequencies {
  std::vector<LabelFrequency> most_common;  // In key order.
  float cutoff;                             // An upper bound on the frequency of any other label.
};

class FrequencyCounter {
 public:
  explicit FrequencyCounter(std::size_t max_labels) : max_labels_(max_labels) {}

  void add(const Vector& vector);
  Frequencies finish();

 private:
  struct LabelCounts {
    std::string label;
    std::uint32_t row_count = 0;
    std::array<std::uint32_t, kScoreStepCount> cumulative_counts{};
  };

  void keep_most_common(std::size_t count);

  std::size_t max_labels_;
  std::size_t row_count_ = 0;
  std::uint32_t max_dropped_row_count_ = 1;
  std::unordered_map<std::string, LabelCounts> label_counts_;
};

// Returns the fraction of rows that score at least `threshold`, by linear interpolation.
double interpolate_fraction(std::span<const float, kScoreStepCount> fractions, float threshold);

}  // namespace pga::labels
