#include "labels/query/query_syntax.h"

#include <utility>

#include "common/unicode.h"
#include "labels/label.h"
#include "labels/query/query_builder.h"

namespace pga::labels {
namespace {

using std::string_view_literals::operator""sv;

// Mobile keyboards replace straight quotes with typographic ones.
bool is_quote(char32_t code) {
  return U"\"“”„«»"sv.contains(code);
}

bool is_separator(char32_t code) {
  return is_whitespace(code) || U",;()、，"sv.contains(code);
}

// Keeps punctuation inside a word (t-shirt, r&b) and trailing plus signs (c++).
std::string_view trim_punctuation(std::string_view word) {
  const std::size_t first = word.find_first_not_of("-!?.:&|+*'");
  if (first == std::string_view::npos) return {};
  return word.substr(first, word.find_last_not_of("-!?.:&|*'") + 1 - first);
}

class WebsearchParser {
 public:
  explicit WebsearchParser(std::string_view text) : unread_(text) {}

  std::string parse() {
    for (consume_while(is_separator); !unread_.empty(); consume_while(is_separator)) {
      const bool is_excluded =
          !consume_while([](char32_t code) { return U"-!"sv.contains(code); }).empty();
      if (skip_quote()) {
        add_label(trim_whitespace(consume_while([](char32_t code) { return !is_quote(code); })),
                  is_excluded);
        skip_quote();
      } else {
        add_word(
            consume_while([](char32_t code) { return !is_quote(code) && !is_separator(code); }),
            is_excluded);
      }
    }
    end_alternative();
    return disjunction_.finish();
  }

 private:
  template <typename Predicate>
  std::string_view consume_while(Predicate predicate) {
    const std::string_view prefix = take_prefix_while(unread_, predicate);
    unread_.remove_prefix(prefix.size());
    return prefix;
  }

  bool skip_quote() {
    bool first = true;
    return !consume_while([&](char32_t code) {
              return std::exchange(first, false) && is_quote(code);
            }).empty();
  }

  void add_word(std::string_view word, bool is_excluded) {
    const auto is_keyword = [&](std::string_view keyword) {
      return !is_excluded && MatchKey(word).compare(MatchKey(keyword)) == 0;
    };
    if (is_keyword("or") || is_keyword("|")) {
      end_alternative();
    } else if (!is_keyword("and")) {
      add_label(trim_punctuation(word), is_excluded);
    }
  }

  void add_label(std::string_view label, bool is_excluded) {
    if (label.empty()) return;
    // No vector holds a label that is too long, so such a word matches nothing.
    const QueryBuilder term =
        is_valid_label(label) ? QueryBuilder::make_term(label) : QueryBuilder::make_or();
    conjunction_.add(is_excluded ? QueryBuilder::make_not(term) : term);
  }

  void end_alternative() {
    if (conjunction_.has_operands()) {
      disjunction_.add(std::exchange(conjunction_, QueryBuilder::make_and()));
    }
  }

  std::string_view unread_;
  QueryBuilder disjunction_ = QueryBuilder::make_or();
  QueryBuilder conjunction_ = QueryBuilder::make_and();
};

}  // namespace

std::string parse_websearch(std::string_view utf8) {
  check_text_bytes(utf8.size());
  return WebsearchParser(utf8).parse();
}

}  // namespace pga::labels
