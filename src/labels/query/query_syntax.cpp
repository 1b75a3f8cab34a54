#include "labels/query/query_syntax.h"

#include <array>
#include <charconv>
#include <utility>

#include "common/error.h"
#include "common/unicode.h"
#include "labels/label.h"
#include "labels/query/query_builder.h"

namespace pga::labels {
namespace {

bool is_unquoted_character(char32_t code) {
  return !is_whitespace(code) && !std::u32string_view(U"&|!():\"").contains(code);
}

class QueryParser {
 public:
  explicit QueryParser(std::string_view text) : text_(text), unread_(text) {}

  std::string parse() {
    check_text_bytes(text_.size());
    const QueryBuilder query = parse_or(0);
    if (!unread_.empty()) throw_expected(R"("&" or "|")");
    return query.finish();
  }

 private:
  QueryBuilder parse_or(int nesting) {
    QueryBuilder disjunction = QueryBuilder::make_or();
    do {
      disjunction.add(parse_and(nesting));
    } while (accept("|"));
    return disjunction;
  }

  QueryBuilder parse_and(int nesting) {
    QueryBuilder conjunction = QueryBuilder::make_and();
    do {
      conjunction.add(parse_factor(nesting));
    } while (accept("&"));
    return conjunction;
  }

  QueryBuilder parse_factor(int nesting) {
    check_nesting(nesting);
    if (accept("!")) return QueryBuilder::make_not(parse_factor(nesting + 1));
    if (accept("(&)")) return QueryBuilder::make_and();
    if (accept("(|)")) return QueryBuilder::make_or();
    if (accept("(")) {
      QueryBuilder inner = parse_or(nesting + 1);
      if (!accept(")")) throw_expected(R"-("&", "|" or ")")-");
      return inner;
    }
    const std::string label = unread_.starts_with('"') ? parse_quoted() : parse_unquoted();
    return QueryBuilder::make_term(label, accept(":") ? parse_threshold() : 0);
  }

  std::string parse_unquoted() {
    const std::string_view label = take_prefix_while(unread_, is_unquoted_character);
    if (label.empty()) throw_expected("a label");
    unread_.remove_prefix(label.size());
    return std::string(label);
  }

  std::string parse_quoted() {
    std::string label;
    for (std::size_t offset = 1; offset < unread_.size(); ++offset) {
      const std::string_view next = unread_.substr(offset, 2);
      if (next == R"(\")" || next == R"(\\)" || next == R"("")") {
        ++offset;
      } else if (next.front() == '"') {
        if (trim_whitespace(label).empty()) throw_syntax_error("label is blank");
        unread_.remove_prefix(offset + 1);
        return label;
      }
      label += unread_[offset];
    }
    throw_syntax_error("quoted label is not closed");
  }

  float parse_threshold() {
    skip_whitespace();
    float threshold = 0;
    const auto [end, error] =
        std::from_chars(unread_.data(), unread_.data() + unread_.size(), threshold);
    if (error != std::errc() || unread_.starts_with('-') || !(threshold <= 1)) {
      throw_expected("a threshold between 0 and 1");
    }
    unread_.remove_prefix(end - unread_.data());
    return threshold;
  }

  void skip_whitespace() {
    unread_.remove_prefix(take_prefix_while(unread_, is_whitespace).size());
  }

  bool accept(std::string_view token) {
    skip_whitespace();
    if (!unread_.starts_with(token)) return false;
    unread_.remove_prefix(token.size());
    return true;
  }

  [[noreturn]] void throw_expected(const std::string& expected) const {
    throw_syntax_error("expected " + expected);
  }

  [[noreturn]] void throw_syntax_error(const std::string& problem) const {
    const std::size_t position =
        count_characters(text_.substr(0, text_.size() - unread_.size())) + 1;
    throw Error(
        sqlstate::kSyntaxError,
        "syntax error in labelquery at position " + std::to_string(position) + ": " + problem,
        "Put labels with spaces, colons or operators in double quotes. "
        "For free-form search input, use annotate.websearch().",
        unread_.empty() ? "The position is at the end of the query."
                        : "The text at that position is " + quote_excerpt(unread_) + ".");
  }

  std::string_view text_;
  std::string_view unread_;
};

void print_term(Term term, std::string& text) {
  const std::string_view label = term.get_label();
  if (take_prefix_while(label, is_unquoted_character) == label) {
    text += label;
  } else {
    text += '"';
    for (const char c : label) {
      if (c == '"' || c == '\\') text += '\\';
      text += c;
    }
    text += '"';
  }
  if (term.get_threshold() > 0) {
    std::array<char, 32> digits{};
    text += ':';
    text.append(digits.data(),
                std::to_chars(digits.begin(), digits.end(), term.get_threshold()).ptr);
  }
}

void print_node(Query query, std::string& text) {
  if (query.get_kind() == Query::Kind::kTerm) return print_term(query.get_term(), text);
  const bool is_and = query.get_kind() == Query::Kind::kAnd;
  if (query.get_body().empty()) text += is_and ? "(&)" : "(|)";
  std::string_view prefix = query.get_kind() == Query::Kind::kNot ? "!" : "";
  for (const Query operand : query) {
    text += std::exchange(prefix, is_and ? " & " : " | ");
    const bool has_parentheses = needs_parentheses(query.get_kind(), operand);
    if (has_parentheses) text += '(';
    print_node(operand, text);
    if (has_parentheses) text += ')';
  }
}

}  // namespace

std::string parse_query(std::string_view utf8) {
  return QueryParser(utf8).parse();
}

std::string print_query(Query query) {
  std::string text;
  print_node(query, text);
  return text;
}

}  // namespace pga::labels
