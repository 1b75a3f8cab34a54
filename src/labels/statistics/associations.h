#pragma once

// Co-occurrence statistics for pairs of labels, which are often strongly correlated.

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "labels/statistics/frequencies.h"
#include "labels/vector.h"

namespace pga::labels {

// Two indexes into the most common labels, with first < second. Stored in pg_statistic.
struct Association {
  std::uint16_t first;
  std::uint16_t second;
  float lift;  // P(first, second) / (P(first) * P(second))
};

class PairCounter {
 public:
  explicit PairCounter(std::span<const LabelFrequency> most_common);

  void add(const Vector& vector);
  // Returns the pairs that deviate most significantly from independence, sorted by their indexes.
  // `check_interrupts` may throw to cancel.
  std::vector<Association> finish(void (*check_interrupts)()) const;

 private:
  struct Column {
    std::uint16_t index;
    std::size_t row_count = 0;
    std::vector<std::uint64_t> bitmap{};
  };

  std::unordered_map<std::string, Column> columns_;
  std::size_t row_count_ = 0;
};

// Returns 1 for a pair that is not in `sorted`.
double find_lift(std::span<const Association> sorted, std::size_t a, std::size_t b);

}  // namespace pga::labels
