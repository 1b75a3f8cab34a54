// The text form of a labelvec, which is a JSON object.

#include <charconv>

#include "extension/labelvec/labelvec.h"
#include "extension/labelvec/type_support.h"

extern "C" {
#include <common/jsonapi.h>
#include <common/shortest_dec.h>
#include <mb/pg_wchar.h>
#include <utils/json.h>
}

namespace pga::pg {
namespace {

// Uses PostgreSQL's JSON lexer. Parsing as jsonb would hide duplicate labels, and would read all of
// an oversized input before rejecting it.
class LabelvecParser {
 public:
  explicit LabelvecParser(std::string_view server_text) : text_(server_text) {
    lexer_ = call([&] {
      char* json = const_cast<char*>(text_.data());
      const int length = static_cast<int>(text_.size());
#if PG_VERSION_NUM >= 170000
      return makeJsonLexContextCstringLen(nullptr, json, length, GetDatabaseEncoding(), true);
#else
      return makeJsonLexContextCstringLen(json, length, GetDatabaseEncoding(), true);
#endif
    });
    advance();
  }

  std::vector<labels::ScoredLabel> parse() {
    std::vector<labels::ScoredLabel> entries;
    consume(JSON_TOKEN_OBJECT_START, "\"{\"");
    while (lexer_->token_type != JSON_TOKEN_OBJECT_END) {
      check_for_interrupts();
      if (!entries.empty()) consume(JSON_TOKEN_COMMA, "\",\" or \"}\"");
      labels::check_label_count(entries.size() + 1);
      entries.push_back(parse_entry());
    }
    advance();
    expect(JSON_TOKEN_END, "the end of the input");
    return entries;
  }

 private:
  labels::ScoredLabel parse_entry() {
    expect(JSON_TOKEN_STRING, "a label in double quotes");
    labels::ScoredLabel entry{to_utf8(lexer_->strval->data)};
    advance();
    consume(JSON_TOKEN_COLON, "\":\"");
    expect(JSON_TOKEN_NUMBER, "a score");
    if (std::from_chars(lexer_->token_start, lexer_->token_terminator, entry.score).ec !=
        std::errc()) {
      throw Error(
          sqlstate::kNumericValueOutOfRange,
          "score of label " + quote_excerpt(entry.label) + " is out of range for type real");
    }
    advance();
    return entry;
  }

  void advance() {
    const JsonParseErrorType result = call([&] { return json_lex(lexer_); });
    if (result != JSON_SUCCESS) {
      throw_syntax_error(to_utf8(call([&] { return json_errdetail(result, lexer_); })));
    }
  }

  void expect(JsonTokenType token, const char* description) const {
    if (lexer_->token_type == token) return;
    const std::string found = lexer_->token_type == JSON_TOKEN_END
                                  ? "the end of the input"
                                  : quote_excerpt(to_utf8(lexer_->token_start));
    throw_syntax_error(std::string("Expected ") + description + ", but found " + found + ".");
  }

  void consume(JsonTokenType token, const char* description) {
    expect(token, description);
    advance();
  }

  [[noreturn]] void throw_syntax_error(const std::string& detail) const {
    throw Error(sqlstate::kInvalidTextRepresentation,
                "invalid input syntax for type labelvec: " + quote_excerpt(to_utf8(text_)),
                R"(A labelvec is a JSON object of labels and scores, such as {"dog": 0.9}.)",
                detail);
  }

  std::string_view text_;
  JsonLexContext* lexer_;
};

char* print_labelvec(Datum labelvec) {
  StringInfoData json;
  call([&] {
    initStringInfo(&json);
    appendStringInfoChar(&json, '{');
  });
  for (const labels::ScoredLabel& entry : decode_labelvec(labelvec)) {
    check_for_interrupts();
    const char* label = to_server_encoding(entry.label);
    call([&] {
      char score[FLOAT_SHORTEST_DECIMAL_LEN];
      float_to_shortest_decimal_buf(entry.score, score);
      if (json.len > 1) appendStringInfoString(&json, ", ");
      escape_json(&json, label);
      appendStringInfo(&json, ": %s", score);
    });
  }
  call([&] { appendStringInfoChar(&json, '}'); });
  return json.data;
}

}  // namespace

SQL_FUNCTION(labelvec_in) {
  return parse_input_datum(fcinfo, [](std::string_view json) {
    return labels::encode_vector(LabelvecParser(json).parse());
  });
}

SQL_FUNCTION(labelvec_out) {
  PG_RETURN_CSTRING(print_labelvec(PG_GETARG_DATUM(0)));
}

SQL_FUNCTION(labelvec_to_json) {
  return make_bytea_datum(print_labelvec(PG_GETARG_DATUM(0)));
}

}  // namespace pga::pg
