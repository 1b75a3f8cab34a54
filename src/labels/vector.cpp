#include "labels/vector.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "common/error.h"

namespace pga::labels {
namespace {

float get_checked_score(const ScoredLabel& entry) {
  // std::abs maps -0 to 0, so that equal scores have equal hashes.
  if (entry.score >= 0 && entry.score <= 1) return std::abs(entry.score);
  throw Error(sqlstate::kNumericValueOutOfRange,
              "score of label " + quote_excerpt(entry.label) + " is not between 0 and 1");
}

// Releases before 0.4.0 could store İ and i in one vector, and their dumps must load.
void keep_dots_where_keys_collide(std::vector<std::pair<std::string, const ScoredLabel*>>& sorted) {
  bool has_collision = false;
  for (auto group :
       std::views::chunk_by(sorted, [](auto& a, auto& b) { return a.first == b.first; })) {
    if (group.size() == 1) continue;
    has_collision = true;
    for (auto& [key, entry] : group) key = make_dotted_key(entry->label);
  }
  if (has_collision) std::ranges::sort(sorted);
}

// Handles a label that has a dotted key in only one of the vectors.
std::string overlay_by_match_key(const Vector& left, const Vector& right) {
  std::vector<ScoredLabel> labels = decode_vector(right);
  std::set<std::string> keys;
  for (const ScoredLabel& entry : labels) keys.insert(make_match_key(entry.label));
  for (ScoredLabel& entry : decode_vector(left)) {
    if (!keys.contains(make_match_key(entry.label))) labels.push_back(std::move(entry));
  }
  return encode_vector(labels);
}

bool has_dotted_key(const Vector& vector) {
  return std::ranges::any_of(std::views::iota(std::size_t{0}, vector.size()),
                             [&](std::size_t i) { return has_dotted_i(vector.get_text(i)); });
}

}  // namespace

void VectorWriter::add(std::string_view stored_text, float score) {
  check_label_count(ends_.size() + 1);
  append_bytes(scores_, score);
  texts_ += stored_text;
  ends_.push_back(texts_.size());
}

std::string VectorWriter::finish() const {
  const int offset_width = texts_.size() <= UINT8_MAX ? 1 : texts_.size() <= UINT16_MAX ? 2 : 4;
  std::string stored;
  stored.reserve(Vector::kHeaderBytes + scores_.size() + ends_.size() * offset_width +
                 texts_.size());
  append_bytes<std::uint8_t>(stored, Vector::kVersion << 4 | offset_width);
  append_bytes<std::uint16_t>(stored, ends_.size());
  stored += scores_;
  for (const std::uint32_t end : ends_) {
    if (offset_width == 1) append_bytes<std::uint8_t>(stored, end);
    if (offset_width == 2) append_bytes<std::uint16_t>(stored, end);
    if (offset_width == 4) append_bytes<std::uint32_t>(stored, end);
  }
  stored += texts_;
  return stored;
}

std::string encode_vector(std::span<const ScoredLabel> labels) {
  check_label_count(labels.size());
  std::vector<std::pair<std::string, const ScoredLabel*>> sorted;
  sorted.reserve(labels.size());
  for (const ScoredLabel& entry : labels) {
    sorted.emplace_back(make_checked_key(entry.label), &entry);
  }
  std::sort(sorted.begin(), sorted.end());
  keep_dots_where_keys_collide(sorted);

  VectorWriter writer;
  std::string_view previous_key;
  for (const auto& [key, entry] : sorted) {
    if (key == previous_key) {
      throw Error(
          sqlstate::kInvalidParameterValue, "label " + quote_excerpt(entry->label) + " is repeated",
          "Labels match regardless of case, surrounding whitespace or Unicode normalization.");
    }
    previous_key = key;
    const bool is_own_key = MatchKey(entry->label).compare(MatchKey(key)) == 0;
    writer.add(is_own_key ? entry->label : key + '\0' + entry->label, get_checked_score(*entry));
  }
  return writer.finish();
}

std::vector<ScoredLabel> decode_vector(const Vector& vector) {
  std::vector<ScoredLabel> labels;
  labels.reserve(vector.size());
  for (std::size_t i = 0; i < vector.size(); ++i) {
    labels.push_back({std::string(vector.get_label(i)), vector.get_score(i)});
  }
  std::stable_sort(labels.begin(), labels.end(),
                   [](const ScoredLabel& a, const ScoredLabel& b) { return a.score > b.score; });
  return labels;
}

int compare(const Vector& left, const Vector& right) {
  for (std::size_t i = 0; i < std::min(left.size(), right.size()); ++i) {
    if (const int order = left.get_key(i).compare(right.get_key(i))) return order;
    if (left.get_score(i) != right.get_score(i)) {
      return left.get_score(i) < right.get_score(i) ? -1 : 1;
    }
  }
  return static_cast<int>(left.size()) - static_cast<int>(right.size());
}

std::string overlay(const Vector& left, const Vector& right) {
  if (has_dotted_key(left) || has_dotted_key(right)) return overlay_by_match_key(left, right);
  VectorWriter writer;
  for_each_aligned(left, right, [&](std::size_t i, std::size_t j) {
    if (j == kAbsent) {
      writer.add(left.get_text(i), left.get_score(i));
    } else {
      writer.add(right.get_text(j), right.get_score(j));
    }
  });
  return writer.finish();
}

double compute_jaccard_distance(const Vector& left, const Vector& right) {
  double intersection_sum = 0;
  double union_sum = 0;
  for_each_aligned(left, right, [&](std::size_t i, std::size_t j) {
    intersection_sum += std::min(get_score_or_zero(left, i), get_score_or_zero(right, j));
    union_sum += std::max(get_score_or_zero(left, i), get_score_or_zero(right, j));
  });
  return union_sum == 0 ? 0 : 1 - intersection_sum / union_sum;
}

}  // namespace pga::labels
