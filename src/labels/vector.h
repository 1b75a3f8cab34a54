#pragma once

// The stored form of a labelvec, version 1:
//
//   uint8    version * 16 + width; the top bit is always clear
//   uint16   count
//   float    scores[count]
//   uintN    ends[count]     where each text ends, in `width` (1, 2 or 4) bytes
//   char     texts[]         a label, or its match key, NUL and the label if they differ by more
//                            than the case of ASCII letters
//
// Entries are sorted by match key, so finding one is a binary search with no Unicode work.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "labels/label.h"
#include "labels/match_key.h"
#include "labels/serialization.h"

namespace pga::labels {

// A view of a stored vector.
class Vector {
 public:
  static constexpr std::uint8_t kVersion = 1;
  static constexpr std::size_t kHeaderBytes = 3;

  explicit Vector(std::string_view stored)
      : offset_width_(stored[0] & 0xF),
        size_(load_unaligned<std::uint16_t>(stored, 1)),
        scores_(stored.data() + kHeaderBytes),
        ends_(scores_ + size_ * sizeof(float)),
        texts_(ends_ + size_ * offset_width_) {
    if (stored[0] >> 4 != kVersion) throw_unknown_format("labelvec");
  }

  std::size_t size() const { return size_; }
  float get_score(std::size_t i) const {
    return load_unaligned<float>(scores_ + i * sizeof(float));
  }

  // The stored text of entry `i`: the label, or its match key, NUL and the label.
  std::string_view get_text(std::size_t i) const {
    const std::size_t begin = i == 0 ? 0 : get_end_offset(i - 1);
    return {texts_ + begin, get_end_offset(i) - begin};
  }

  MatchKey get_key(std::size_t i) const { return MatchKey(get_text(i)); }
  std::string_view get_label(std::size_t i) const {
    return get_text(i).substr(get_text(i).find('\0') + 1);
  }

  // Returns 0 if the label is absent.
  float find_score(MatchKey target_key) const {
    std::size_t low = 0;
    std::size_t high = size_;
    while (low < high) {
      const std::size_t middle = (low + high) / 2;
      const int order = get_key(middle).compare(target_key);
      if (order == 0) return get_score(middle);
      if (order < 0) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return 0;
  }

 private:
  std::size_t get_end_offset(std::size_t i) const {
    const char* address = ends_ + i * offset_width_;
    if (offset_width_ == 1) return load_unaligned<std::uint8_t>(address);
    return offset_width_ == 2 ? load_unaligned<std::uint16_t>(address)
                              : load_unaligned<std::uint32_t>(address);
  }

  std::size_t offset_width_;
  std::size_t size_;
  const char* scores_;
  const char* ends_;
  const char* texts_;
};

// Builds a stored vector from entries that are added in key order.
class VectorWriter {
 public:
  void add(std::string_view stored_text, float score);
  std::string finish() const;

 private:
  std::string scores_;
  std::vector<std::uint32_t> ends_;
  std::string texts_;
};

// Returns the stored form. Throws for an invalid label or score, or a duplicate label.
std::string encode_vector(std::span<const ScoredLabel> labels);

// Returns the entries by descending score; ties are in key order.
std::vector<ScoredLabel> decode_vector(const Vector& vector);

// for_each_aligned calls visit(i, j) for each label of either vector, in key order, with its index
// in each vector or kAbsent.
inline constexpr std::size_t kAbsent = SIZE_MAX;
template <typename Visit>
void for_each_aligned(const Vector& left, const Vector& right, Visit visit) {
  std::size_t i = 0;
  std::size_t j = 0;
  while (i < left.size() && j < right.size()) {
    const int order = left.get_key(i).compare(right.get_key(j));
    visit(order <= 0 ? i++ : kAbsent, order >= 0 ? j++ : kAbsent);
  }
  while (i < left.size()) visit(i++, kAbsent);
  while (j < right.size()) visit(kAbsent, j++);
}

inline float get_score_or_zero(const Vector& vector, std::size_t i) {
  return i == kAbsent ? 0 : vector.get_score(i);
}

// A total order on match keys and scores, independent of spelling.
int compare(const Vector& left, const Vector& right);

// Returns the union of both vectors. For a label in both, `right` supplies spelling and score.
std::string overlay(const Vector& left, const Vector& right);

// The weighted Jaccard distance 1 - sum(min) / sum(max) of the scores: a metric in [0, 1].
double compute_jaccard_distance(const Vector& left, const Vector& right);

}  // namespace pga::labels
