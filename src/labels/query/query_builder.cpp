#include "labels/query/query_builder.h"

#include "common/error.h"
#include "labels/label.h"

namespace pga::labels {

namespace {

void check_limit(std::size_t count, std::size_t limit, const char* unit) {
  if (count <= limit) return;
  throw Error(sqlstate::kProgramLimitExceeded,
              "labelquery cannot have more than " + std::to_string(limit) + " " + unit);
}

}  // namespace

void check_text_bytes(std::size_t bytes) {
  check_limit(bytes, kMaxQueryTextBytes, "bytes of text");
}

void check_term_count(std::size_t count) {
  check_limit(count, kMaxQueryTerms, "labels");
}

void check_nesting(int nesting) {
  check_limit(nesting, kMaxQueryNesting, "levels of nesting");
}

bool needs_parentheses(Query::Kind parent, Query operand) {
  // (&) and (|) include their parentheses.
  if (operand.get_body().empty()) return false;
  if (operand.get_kind() == Query::Kind::kOr) return parent != Query::Kind::kOr;
  return operand.get_kind() == Query::Kind::kAnd && parent == Query::Kind::kNot;
}

std::string encode_term(std::string_view key, std::string_view label, float threshold) {
  std::string body;
  append_bytes(body, threshold);
  append_bytes(body, MatchKey(key).hash());
  append_bytes<std::uint16_t>(body, key.size());
  return body.append(key).append(label);
}

QueryBuilder QueryBuilder::make_term(std::string_view label, float threshold) {
  check_label(label);
  QueryBuilder builder(Query::Kind::kTerm);
  builder.body_ = encode_term(make_dotted_key(label), label, threshold);
  builder.term_count_ = 1;
  builder.label_bytes_ = label.size();
  return builder;
}

QueryBuilder QueryBuilder::make_not(const QueryBuilder& operand) {
  QueryBuilder builder(Query::Kind::kNot);
  builder.add(operand);
  builder.nesting_ = builder.nesting_when_joined_ + 1;
  check_nesting(builder.nesting_);
  return builder;
}

QueryBuilder QueryBuilder::copy_query(Query query) {
  if (query.get_kind() == Query::Kind::kTerm) {
    return make_term(query.get_term().get_label(), query.get_term().get_threshold());
  }
  if (query.get_kind() == Query::Kind::kNot) return make_not(copy_query(*query.begin()));
  QueryBuilder builder(query.get_kind());
  for (const Query operand : query) builder.add(copy_query(operand));
  return builder;
}

QueryBuilder& QueryBuilder::add(const QueryBuilder& operand) {
  // (&) and (|) count as terms; otherwise their number would be unbounded.
  term_count_ += std::max<std::size_t>(operand.term_count_, 1);
  check_term_count(term_count_);
  label_bytes_ += operand.label_bytes_;
  check_limit(label_bytes_, kMaxQueryLabelBytes, "bytes of labels");

  const std::string stored = operand.finish();
  const Query operand_query = Query::from_stored(stored);
  if (operand_query.get_kind() == kind_ && kind_ != Query::Kind::kNot) {
    // Both operators are associative, so nested nodes of the same kind are flattened.
    body_ += operand_query.get_body();
    for ([[maybe_unused]] const Query child : operand_query) ++operand_count_;
  } else {
    body_.append(stored, 1);
    ++operand_count_;
  }

  const int added_nesting = needs_parentheses(kind_, operand_query) ? 1 : 0;
  nesting_when_joined_ = std::max(nesting_when_joined_, operand.nesting_ + added_nesting);
  nesting_ = operand_count_ > 1 ? nesting_when_joined_ : std::max(nesting_, operand.nesting_);
  check_nesting(nesting_);
  return *this;
}

std::string QueryBuilder::finish() const {
  std::string stored(1, Query::kVersion);
  if (operand_count_ != 1 || kind_ == Query::Kind::kNot) {
    append_bytes(stored, kind_);
    append_bytes<std::uint32_t>(stored, body_.size());
  }
  stored += body_;
  return stored;
}

}  // namespace pga::labels
