#include "labels/index/sort_key.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <tuple>

namespace pga::labels {
namespace {

// Low-scoring labels are noise, and would separate vectors that agree on their top labels.
constexpr std::size_t kMaxSortKeyLabels = 8;
constexpr std::array kLeadingLabelBits = {16, 10, 8};
constexpr int kOtherLabelBits = 8;
constexpr int kScoreBits = 22;

struct HashedLabel {
  std::uint32_t hash = UINT32_MAX;
  float score = 0;
};

std::uint64_t get_low_bits(std::uint32_t hash, int bit_count) {
  return hash & ((1U << bit_count) - 1);
}

// Morton order: the most significant bit of each score, then the next bit of each, and so on.
std::uint64_t interleave_scores(std::span<const HashedLabel> labels) {
  if (labels.empty()) return 0;
  constexpr float kScale = (1 << kScoreBits) - 1;
  std::uint64_t code = 0;
  int bit_count = 0;
  for (int shift = kScoreBits - 1;; --shift) {
    for (const HashedLabel& label : labels) {
      code = code << 1 | (static_cast<std::uint32_t>(label.score * kScale) >> shift & 1);
      if (++bit_count == kScoreBits) return code;
    }
  }
}

}  // namespace

// The high bits come from the labels, in hash order. As in MinHash, two vectors then have the same
// prefix with a probability equal to the Jaccard similarity of their label sets.
std::uint64_t compute_sort_key(const Vector& vector) {
  std::array<HashedLabel, kMaxSortKeyLabels> best{};
  std::size_t count = 0;
  for (std::size_t i = 0; i < vector.size(); ++i) {
    const float score = vector.get_score(i);
    if (score == 0) continue;
    HashedLabel& slot = count < best.size()
                            ? best[count++]
                            : *std::ranges::min_element(best, {}, &HashedLabel::score);
    if (score > slot.score) slot = {vector.get_key(i).hash(), score};
  }
  std::ranges::sort(best, {}, &HashedLabel::hash);

  std::uint64_t sort_key = 0;
  std::size_t index = 0;
  for (const int bit_count : kLeadingLabelBits) {
    sort_key = sort_key << bit_count | get_low_bits(best[index++].hash, bit_count);
  }
  std::uint32_t other_hashes = 0;
  while (index < count) other_hashes ^= best[index++].hash;
  sort_key = sort_key << kOtherLabelBits | get_low_bits(other_hashes, kOtherLabelBits);
  return sort_key << kScoreBits | interleave_scores({best.data(), count});
}

float compute_insertion_penalty(SortKeyRange range, SortKeyRange added) {
  const std::uint64_t growth = (range.first - std::min(range.first, added.first)) +
                               (std::max(range.last, added.last) - range.last);
  if (growth > 0) return 1 + static_cast<float>(growth);
  return static_cast<float>(range.last - range.first) * 0x1p-64F;
}

std::size_t choose_split(std::span<const SplitEntry> entries, std::size_t page_bytes) {
  double total_bytes = 0;
  for (const SplitEntry& entry : entries) total_bytes += static_cast<double>(entry.bytes);
  // A sorted build splits several pages' worth at once. Halving that would leave both sides just
  // too large for their pages, and the pages half empty in the end.
  const double capacity = 0.95 * static_cast<double>(page_bytes);
  const double page_count = std::max(2.0, std::ceil(total_bytes / capacity));
  const double ideal_left_bytes = total_bytes * std::floor(page_count / 2) / page_count;
  const double tolerance =
      std::min(total_bytes / page_count / 3, capacity - total_bytes / page_count);

  // Within the tolerance, split where adjacent keys differ most, to keep equal label sets together.
  std::size_t best = 1;
  std::tuple<int, double> best_quality{-1, 0};
  double left_bytes = 0;
  for (std::size_t i = 1; i < entries.size(); ++i) {
    left_bytes += static_cast<double>(entries[i - 1].bytes);
    const double deviation = std::abs(left_bytes - ideal_left_bytes);
    const int difference = std::bit_width(entries[i - 1].sort_key ^ entries[i].sort_key);
    const std::tuple quality{deviation <= tolerance ? difference : 0, -deviation};
    if (quality > best_quality) {
      best = i;
      best_quality = quality;
    }
  }
  return best;
}

}  // namespace pga::labels
