#include "labels/statistics/associations.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <utility>

namespace pga::labels {
namespace {

// The time is quadratic in this number.
constexpr std::size_t kMaxPairedLabels = 1000;
// The planner reads all pairs for each conjunction.
constexpr std::size_t kPairsPerLabel = 4;
// Independent labels exceed this once in 10,000 pairs.
constexpr double kMinDeviance = 15;

std::size_t count_common_rows(std::span<const std::uint64_t> a, std::span<const std::uint64_t> b) {
  std::size_t row_count = 0;
  for (std::size_t i = 0; i < std::min(a.size(), b.size()); ++i) {
    if (const std::uint64_t both = a[i] & b[i]) row_count += std::popcount(both);
  }
  return row_count;
}

double compute_poisson_deviance(double observed, double expected) {
  return 2 * (observed * std::log(observed / expected) - (observed - expected));
}

std::pair<std::size_t, std::size_t> get_indexes(const Association& association) {
  return {association.first, association.second};
}

}  // namespace

PairCounter::PairCounter(std::span<const LabelFrequency> most_common) {
  std::multimap<float, std::uint16_t, std::greater<>> by_frequency;
  for (std::size_t i = 0; i < most_common.size(); ++i) {
    by_frequency.emplace(most_common[i].frequency, i);
  }
  for (const auto& [frequency, index] : by_frequency) {
    if (columns_.size() == kMaxPairedLabels) break;
    columns_.emplace(make_match_key(most_common[index].label), Column{index});
  }
}

void PairCounter::add(const Vector& vector) {
  for (std::size_t i = 0; i < vector.size(); ++i) {
    const auto found = columns_.find(vector.get_key(i).str());
    if (found == columns_.end() || vector.get_score(i) == 0) continue;
    Column& column = found->second;
    ++column.row_count;
    column.bitmap.resize(row_count_ / 64 + 1);
    column.bitmap.back() |= std::uint64_t{1} << row_count_ % 64;
  }
  ++row_count_;
}

std::vector<Association> PairCounter::finish(void (*check_interrupts)()) const {
  std::multimap<double, Association> by_deviance;
  for (const auto& [first_key, first] : columns_) {
    check_interrupts();
    for (const auto& [second_key, second] : columns_) {
      if (first.index >= second.index || first.row_count == 0 || second.row_count == 0) continue;
      const double expected =
          static_cast<double>(first.row_count * second.row_count) / static_cast<double>(row_count_);
      const auto common_row_count =
          static_cast<double>(count_common_rows(first.bitmap, second.bitmap));
      // A pair that is absent from the sample can still occur, so assume up to half a row.
      const double observed = std::max(common_row_count, std::min(expected, 0.5));
      const double deviance = compute_poisson_deviance(observed, expected);
      if (deviance < kMinDeviance) continue;
      by_deviance.emplace(deviance, Association{first.index, second.index,
                                                static_cast<float>(observed / expected)});
      if (by_deviance.size() > kPairsPerLabel * columns_.size()) {
        by_deviance.erase(by_deviance.begin());
      }
    }
  }
  std::vector<Association> associations;
  associations.reserve(by_deviance.size());
  for (const auto& [deviance, association] : by_deviance) associations.push_back(association);
  std::ranges::sort(associations, {}, get_indexes);
  return associations;
}

double find_lift(std::span<const Association> sorted, std::size_t a, std::size_t b) {
  const std::pair<std::size_t, std::size_t> indexes = std::minmax(a, b);
  const auto found = std::ranges::lower_bound(sorted, indexes, {}, get_indexes);
  return found != sorted.end() && get_indexes(*found) == indexes ? found->lift : 1;
}

}  // namespace pga::labels
