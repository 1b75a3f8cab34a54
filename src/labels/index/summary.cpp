#include "labels/index/summary.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>
#include <vector>

namespace pga::labels {
namespace {

constexpr std::uint8_t kSparse = 0x90;
constexpr std::uint8_t kDense = 0x91;
constexpr std::size_t kHeaderBytes = 19;
constexpr std::size_t kMaxLowerBoundBytes = 100;
constexpr std::size_t kMaxUpperBoundBytes = kMaxIndexKeyBytes - kHeaderBytes - kMaxLowerBoundBytes;
constexpr std::size_t kSparseEntryBytes = sizeof(std::uint16_t) + sizeof(float);
constexpr std::size_t kBucketCount = kMaxUpperBoundBytes;
constexpr double kDenseScale = UINT8_MAX;

std::array<std::size_t, 2> get_buckets(std::uint16_t hash) {
  return {hash % kBucketCount, hash * kBucketCount >> 16};
}

// Returns the labels of both vectors with their minimum scores, up to kMaxLowerBoundBytes.
std::string intersect_lower_bounds(const Vector& left, const Vector& right) {
  VectorWriter writer;
  std::size_t bytes = Vector::kHeaderBytes;
  for_each_aligned(left, right, [&](std::size_t i, std::size_t j) {
    if (i == kAbsent || j == kAbsent) return;
    const float score = std::min(left.get_score(i), right.get_score(j));
    const std::size_t entry_bytes = sizeof(float) + 1 + left.get_text(i).size();
    if (score == 0 || bytes + entry_bytes > kMaxLowerBoundBytes) return;
    bytes += entry_bytes;
    writer.add(left.get_text(i), score);
  });
  return writer.finish();
}

}  // namespace

struct UpperBound {
  std::uint16_t hash;
  float score;
};

class SummaryBuilder {
 public:
  void add_key(std::string_view key) {
    Summary::is_summary(key) ? add(Summary(key)) : add(Vector(key));
  }

  void add(const Vector& vector) {
    for (std::size_t i = 0; i < vector.size(); ++i) {
      if (vector.get_score(i) == 0) continue;
      sparse_.push_back(
          {static_cast<std::uint16_t>(vector.get_key(i).hash()), vector.get_score(i)});
    }
    const std::uint64_t sort_key = compute_sort_key(vector);
    extend_bounds({sort_key, sort_key}, vector);
  }

  void add(const Summary& summary) {
    const char* scores = summary.upper_bounds_ + summary.count_ * sizeof(std::uint16_t);
    if (summary.is_dense_) dense_.resize(kBucketCount);
    for (std::size_t i = 0; i < (summary.is_dense_ ? kBucketCount : summary.count_); ++i) {
      if (summary.is_dense_) {
        dense_[i] = std::max(dense_[i], summary.get_dense_level(i));
      } else {
        sparse_.push_back(
            {load_unaligned<std::uint16_t>(summary.upper_bounds_ + i * sizeof(std::uint16_t)),
             load_unaligned<float>(scores + i * sizeof(float))});
      }
    }
    extend_bounds(summary.sort_key_range_, Vector(summary.lower_bounds_));
  }

  std::string finish(std::size_t max_bytes = kMaxIndexKeyBytes) {
    keep_max_score_per_hash();
    // A key with a reduced size limit stores only upper bounds.
    const bool is_reduced = max_bytes < kMaxIndexKeyBytes;
    if (is_reduced) lower_bounds_ = VectorWriter().finish();
    const std::size_t bucket_count =
        is_reduced ? std::min(kBucketCount, max_bytes - kHeaderBytes - lower_bounds_.size())
                   : kBucketCount;
    const bool is_dense = !dense_.empty() || sparse_.size() * kSparseEntryBytes > bucket_count;
    std::string stored;
    append_bytes(stored, is_dense ? kDense : kSparse);
    append_bytes(stored, sort_key_range_);
    append_bytes<std::uint16_t>(stored, is_dense ? bucket_count : sparse_.size());
    if (is_dense) {
      move_sparse_to_dense();
      for (std::size_t i = bucket_count; i < kBucketCount; ++i) {
        dense_[i % bucket_count] = std::max(dense_[i % bucket_count], dense_[i]);
      }
      stored.append_range(dense_ | std::views::take(bucket_count));
    } else {
      for (const UpperBound& bound : sparse_) append_bytes(stored, bound.hash);
      for (const UpperBound& bound : sparse_) append_bytes(stored, bound.score);
    }
    return stored + lower_bounds_;
  }

 private:
  void extend_bounds(SortKeyRange sort_key_range, const Vector& lower_bounds) {
    sort_key_range_ = {std::min(sort_key_range_.first, sort_key_range.first),
                       std::max(sort_key_range_.last, sort_key_range.last)};
    lower_bounds_ = intersect_lower_bounds(
        lower_bounds_.empty() ? lower_bounds : Vector(lower_bounds_), lower_bounds);
  }

  void keep_max_score_per_hash() {
    // Unlike std::sort, this is fast on the sorted runs that summaries contribute.
    std::stable_sort(sparse_.begin(), sparse_.end(), [](UpperBound a, UpperBound b) {
      return a.hash != b.hash ? a.hash < b.hash : a.score > b.score;
    });
    const auto duplicates = std::ranges::unique(sparse_, {}, &UpperBound::hash);
    sparse_.erase(duplicates.begin(), duplicates.end());
  }

  void move_sparse_to_dense() {
    dense_.resize(kBucketCount);
    for (const UpperBound& bound : sparse_) {
      const auto level = static_cast<std::uint8_t>(std::ceil(bound.score * kDenseScale));
      for (const std::size_t bucket : get_buckets(bound.hash)) {
        dense_[bucket] = std::max(dense_[bucket], level);
      }
    }
  }

  SortKeyRange sort_key_range_{UINT64_MAX, 0};
  std::vector<UpperBound> sparse_;
  std::vector<std::uint8_t> dense_;
  std::string lower_bounds_;
};

Summary::Summary(std::string_view stored)
    : is_dense_(load_unaligned<std::uint8_t>(stored, 0) == kDense),
      sort_key_range_(load_unaligned<SortKeyRange>(stored, 1)),
      count_(load_unaligned<std::uint16_t>(stored, 1 + sizeof(SortKeyRange))),
      upper_bounds_(&stored[kHeaderBytes]) {
  if (!is_dense_ && load_unaligned<std::uint8_t>(stored, 0) != kSparse) {
    throw_unknown_format("index key");
  }
  lower_bounds_ = stored.substr(kHeaderBytes + count_ * (is_dense_ ? 1 : kSparseEntryBytes));
}

std::uint8_t Summary::get_dense_level(std::size_t bucket) const {
  return load_unaligned<std::uint8_t>(upper_bounds_ + (bucket < count_ ? bucket : bucket % count_));
}

float Summary::get_upper_bound(std::uint32_t hash) const {
  const auto short_hash = static_cast<std::uint16_t>(hash);
  if (is_dense_) {
    const auto [a, b] = get_buckets(short_hash);
    const int level = std::min(get_dense_level(a), get_dense_level(b));
    return static_cast<float>(level / kDenseScale);
  }
  if (count_ == 0) return 0;
  const auto get_hash = [&](std::size_t i) {
    return load_unaligned<std::uint16_t>(upper_bounds_ + i * sizeof(std::uint16_t));
  };
  // A branchless binary search: branches on hashes would be mispredicted.
  std::size_t i = 0;
  for (std::size_t length = count_; length > 1; length -= length / 2) {
    i += get_hash(i + length / 2) <= short_hash ? length / 2 : 0;
  }
  if (get_hash(i) != short_hash) return 0;
  return load_unaligned<float>(upper_bounds_ + count_ * sizeof(std::uint16_t) + i * sizeof(float));
}

float Summary::get_most_favorable_score(Term term, bool negated) const {
  return negated ? Vector(lower_bounds_).find_score(term.get_key()) : get_upper_bound(term.hash());
}

bool Summary::may_match(Query query) const {
  return matches_with_scores(
      query, [&](Term term, bool negated) { return get_most_favorable_score(term, negated); });
}

double Summary::compute_min_distance(Query query) const {
  return compute_distance_with_scores(
      query, [&](Term term, bool negated) { return get_most_favorable_score(term, negated); });
}

// Sums in the same order as compute_jaccard_distance, so that rounding cannot violate the bound.
double Summary::compute_min_distance(const Vector& other) const {
  const Vector lower_bounds(lower_bounds_);
  double max_intersection_sum = 0;
  double min_union_sum = 0;
  for_each_aligned(other, lower_bounds, [&](std::size_t i, std::size_t j) {
    if (i != kAbsent) {
      max_intersection_sum +=
          std::min(other.get_score(i), get_upper_bound(other.get_key(i).hash()));
    }
    min_union_sum += std::max(get_score_or_zero(other, i), get_score_or_zero(lower_bounds, j));
  });
  return min_union_sum == 0 ? 0 : 1 - max_intersection_sum / min_union_sum;
}

bool Summary::covers(const Vector& vector) const {
  for (std::size_t i = 0; i < vector.size(); ++i) {
    if (vector.get_score(i) > get_upper_bound(vector.get_key(i).hash())) return false;
  }
  const Vector lower_bounds(lower_bounds_);
  for (std::size_t i = 0; i < lower_bounds.size(); ++i) {
    if (vector.find_score(lower_bounds.get_key(i)) < lower_bounds.get_score(i)) return false;
  }
  const std::uint64_t sort_key = compute_sort_key(vector);
  return sort_key >= sort_key_range_.first && sort_key <= sort_key_range_.last;
}

std::string summarize(std::span<const std::string_view> keys) {
  // An insert calls this at every level of the tree, and rarely changes a bound.
  if (keys.size() == 2 && Summary::is_summary(keys[0]) && !Summary::is_summary(keys[1]) &&
      Summary(keys[0]).covers(Vector(keys[1]))) {
    return std::string(keys[0]);
  }
  SummaryBuilder builder;
  for (const std::string_view key : keys) builder.add_key(key);
  return builder.finish();
}

std::string summarize_within(std::string_view key, std::size_t max_bytes) {
  SummaryBuilder builder;
  builder.add_key(key);
  return builder.finish(max_bytes);
}

SortKeyRange get_sort_key_range(std::string_view key) {
  if (Summary::is_summary(key)) return Summary(key).get_sort_key_range();
  const std::uint64_t sort_key = compute_sort_key(Vector(key));
  return {sort_key, sort_key};
}

}  // namespace pga::labels
