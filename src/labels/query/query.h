#pragma once

// The stored form of a labelquery, version 1: the version in one byte, then a node.
//
//   node     uint8 kind, uint32 length of the body, body
//   body     of a term: float threshold, uint32 hash, uint16 key length, match key, label
//            of any other node: its operands, which are nodes
//
// QueryBuilder bounds the nesting, so recursion over a query is safe.

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "labels/match_key.h"
#include "labels/serialization.h"
#include "labels/vector.h"

namespace pga::labels {

class Term {
 public:
  explicit Term(std::string_view body) : body_(body) {}

  // 0 if the query specifies none.
  float get_threshold() const { return load_unaligned<float>(body_, 0); }
  std::uint32_t hash() const { return load_unaligned<std::uint32_t>(body_, 4); }
  MatchKey get_key() const { return MatchKey({&body_[kTextOffset], get_key_bytes()}); }
  std::string_view get_label() const { return body_.substr(kTextOffset + get_key_bytes()); }

  // Returns `score` if it reaches the threshold, else 0. The term matches if the result is above 0.
  float apply_threshold(float score) const { return score >= get_threshold() ? score : 0; }

 private:
  static constexpr std::size_t kTextOffset = 10;

  std::size_t get_key_bytes() const { return load_unaligned<std::uint16_t>(body_, 8); }

  std::string_view body_;
};

// A view of a stored query or subquery. Iteration yields its operands.
class Query {
 public:
  enum class Kind : std::uint8_t { kTerm, kNot, kAnd, kOr };
  static constexpr char kVersion = 1;

  struct Iterator {
    Query operator*() const { return Query(node); }
    void operator++() { node = Query(node).end().node; }
    bool operator==(const Iterator&) const = default;

    const char* node;
  };

  static Query from_stored(std::string_view stored) {
    if (stored[0] != kVersion) throw_unknown_format("labelquery");
    return Query(&stored[1]);
  }

  Kind get_kind() const { return static_cast<Kind>(*node_); }
  std::string_view get_body() const {
    return {node_ + kHeaderBytes, load_unaligned<std::uint32_t>(node_ + 1)};
  }
  Term get_term() const { return Term(get_body()); }
  Iterator begin() const { return {node_ + kHeaderBytes}; }
  Iterator end() const { return {begin().node + get_body().size()}; }

 private:
  static constexpr std::size_t kHeaderBytes = 5;

  explicit Query(const char* node) : node_(node) {}

  const char* node_;
};

// Visits the terms from left to right.
template <typename Visit>
void for_each_term(Query query, const Visit& visit) {
  if (query.get_kind() == Query::Kind::kTerm) return visit(query.get_term());
  for (const Query operand : query) for_each_term(operand, visit);
}

enum class EvaluationMode { kShortCircuit, kAllTerms };

// Combines the terms' values, each in [0, 1], by fuzzy logic: min for AND, max for OR and 1 - x for
// NOT. This is Boolean logic on {0, 1}, and three-valued logic on {0, 0.5, 1}.
// In get_value(term, negated), `negated` says whether a higher value would lower the result.
template <EvaluationMode kMode = EvaluationMode::kShortCircuit, typename GetValue>
double evaluate(Query query, const GetValue& get_value, bool negated = false) {
  if (query.get_kind() == Query::Kind::kTerm) return get_value(query.get_term(), negated);
  if (query.get_kind() == Query::Kind::kNot) {
    return 1 - evaluate<kMode>(*query.begin(), get_value, !negated);
  }
  const bool is_and = query.get_kind() == Query::Kind::kAnd;
  double result = is_and ? 1 : 0;
  for (const Query operand : query) {
    const double next = evaluate<kMode>(operand, get_value, negated);
    result = is_and ? std::min(result, next) : std::max(result, next);
    if (kMode == EvaluationMode::kShortCircuit && result == (is_and ? 0 : 1)) break;
  }
  return result;
}

// The operators @@ and <=>, given get_score(term, negated). An index passes the most favorable
// score that a subtree's bounds allow. Rows and bounds use the same arithmetic, so rounding cannot
// put a row outside its bounds.
template <typename GetScore>
bool matches_with_scores(Query query, const GetScore& get_score) {
  return evaluate(query, [&](Term term, bool negated) {
           return term.apply_threshold(get_score(term, negated)) > 0 ? 1.0 : 0.0;
         }) > 0;
}

template <typename GetScore>
double compute_distance_with_scores(Query query, const GetScore& get_score) {
  return 1 - evaluate(query, [&](Term term, bool negated) -> double {
           return term.apply_threshold(get_score(term, negated));
         });
}

inline bool matches(const Vector& vector, Query query) {
  return matches_with_scores(query,
                             [&](Term term, bool) { return vector.find_score(term.get_key()); });
}

inline double compute_distance(const Vector& vector, Query query) {
  return compute_distance_with_scores(
      query, [&](Term term, bool) { return vector.find_score(term.get_key()); });
}

}  // namespace pga::labels
