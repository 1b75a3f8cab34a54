#pragma once

// Bounds on the scores of a set of vectors. A summary is the key of a GiST inner page, and of a
// vector that is too large to be its own key. The stored form, version 1:
//
//   uint8         0x80 + version * 16 + form; the top bit distinguishes it from a vector
//   uint64        first and last sort key
//   uint16        count
//   upper bounds  sparse form: uint16 hashes[count], ascending, and float scores[count]
//                 dense form: uint8 scores[count], rounded up; each hash raises two of them,
//                 modulo count
//   lower bounds  a vector of the labels that every member has, with their minimum scores
//
// A hash collision can only raise a bound. That is safe for upper bounds but not for lower bounds,
// which therefore store their labels. Sparse upper bounds are exact: with rounded ones, a search
// would read every page that ties with the best row before it could return that row.

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "labels/index/sort_key.h"
#include "labels/query/query.h"
#include "labels/vector.h"

namespace pga::labels {

// At least four keys fit on a page of 8 kB.
inline constexpr std::size_t kMaxIndexKeyBytes = 2016;

// A view of a stored summary.
class Summary {
 public:
  static bool is_summary(std::string_view key) { return (key[0] & 0x80) != 0; }

  explicit Summary(std::string_view stored);

  SortKeyRange get_sort_key_range() const { return sort_key_range_; }

  // False only if no member matches.
  bool may_match(Query query) const;
  // A lower bound on the distance of every member.
  double compute_min_distance(Query query) const;
  double compute_min_distance(const Vector& other) const;

  // Whether these bounds hold for `vector` too.
  bool covers(const Vector& vector) const;

 private:
  friend class SummaryBuilder;

  std::uint8_t get_dense_level(std::size_t bucket) const;
  float get_upper_bound(std::uint32_t hash) const;
  float get_most_favorable_score(Term term, bool negated) const;

  bool is_dense_;
  SortKeyRange sort_key_range_;
  std::size_t count_;
  const char* upper_bounds_;
  std::string_view lower_bounds_;
};

// Returns the stored summary of one or more `keys`, each a vector or a summary.
std::string summarize(std::span<const std::string_view> keys);

// Returns a stored summary of `key` in at most `max_bytes`, which must be at least 64.
std::string summarize_within(std::string_view key, std::size_t max_bytes);

SortKeyRange get_sort_key_range(std::string_view key);

}  // namespace pga::labels
