#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "labels/query/query.h"

namespace pga::labels {

inline constexpr std::size_t kMaxQueryTerms = 10000;
// The depth of parentheses and negations in a query's text.
inline constexpr int kMaxQueryNesting = 200;
// The total over all labels of a query.
inline constexpr std::size_t kMaxQueryLabelBytes = 1024 * 1024;
// Enough for any query within the other limits, with every character escaped.
inline constexpr std::size_t kMaxQueryTextBytes = 4 * kMaxQueryLabelBytes;

void check_text_bytes(std::size_t bytes);
void check_term_count(std::size_t count);
void check_nesting(int nesting);

// Whether the text of `operand` needs parentheses inside `parent`.
bool needs_parentheses(Query::Kind parent, Query operand);

// Returns the body of a term node: see query.h.
std::string encode_term(std::string_view key, std::string_view label, float threshold);

// Builds a stored query. Every step enforces the limits, so that any stored query can be printed
// and parsed again.
class QueryBuilder {
 public:
  static QueryBuilder make_term(std::string_view label, float threshold = 0);
  static QueryBuilder make_not(const QueryBuilder& operand);
  // Without operands, AND matches every vector and OR matches none.
  static QueryBuilder make_and() { return QueryBuilder(Query::Kind::kAnd); }
  static QueryBuilder make_or() { return QueryBuilder(Query::Kind::kOr); }
  static QueryBuilder copy_query(Query query);

  // Adds an operand to an AND or OR node.
  QueryBuilder& add(const QueryBuilder& operand);
  bool has_operands() const { return operand_count_ > 0; }

  std::string finish() const;

 private:
  explicit QueryBuilder(Query::Kind kind) : kind_(kind) {}

  Query::Kind kind_;
  std::string body_;
  std::size_t operand_count_ = 0;
  std::size_t term_count_ = 0;
  std::size_t label_bytes_ = 0;
  int nesting_ = 0;
  // The nesting with two or more operands. A single operand replaces its node, without parentheses.
  int nesting_when_joined_ = 0;
};

}  // namespace pga::labels
