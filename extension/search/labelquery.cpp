// Input, output and constructor functions of labelquery.

#include <set>

#include "extension/labelvec/type_support.h"
#include "labels/query/query_builder.h"
#include "labels/query/query_syntax.h"

extern "C" {
#include <libpq/pqformat.h>
}

namespace pga::pg {
namespace {

using labels::QueryBuilder;

labels::Query get_query(Datum labelquery) {
  return labels::Query::from_stored(get_bytes(labelquery));
}

char* print_labelquery(Datum labelquery) {
  return to_server_encoding(labels::print_query(get_query(labelquery)));
}

Datum join_labels(QueryBuilder builder, Datum text_array) {
  for (const std::string& label : get_array_strings(text_array, labels::check_term_count)) {
    builder.add(QueryBuilder::make_term(label));
  }
  return make_bytea_datum(builder.finish());
}

Datum join_arguments(QueryBuilder builder, FunctionCallInfo fcinfo) {
  builder.add(QueryBuilder::copy_query(get_query(PG_GETARG_DATUM(0))));
  builder.add(QueryBuilder::copy_query(get_query(PG_GETARG_DATUM(1))));
  return make_bytea_datum(builder.finish());
}

}  // namespace

SQL_FUNCTION(labelquery_in) {
  return parse_input_datum(
      fcinfo, [](std::string_view text) { return labels::parse_query(to_utf8(text)); });
}

SQL_FUNCTION(labelquery_out) {
  PG_RETURN_CSTRING(print_labelquery(PG_GETARG_DATUM(0)));
}

// The binary form is a version byte and the text form.
SQL_FUNCTION(labelquery_recv) {
  StringInfo message = begin_receive(fcinfo, "labelquery");
  return make_bytea_datum(
      labels::parse_query(receive_text(message, message->len - message->cursor)));
}

SQL_FUNCTION(labelquery_send) {
  const char* text = print_labelquery(PG_GETARG_DATUM(0));
  StringInfoData message = begin_send();
  call([&] { pq_sendtext(&message, text, static_cast<int>(strlen(text))); });
  PG_RETURN_BYTEA_P(pq_endtypsend(&message));
}

SQL_FUNCTION(labelquery_websearch) {
  return make_bytea_datum(labels::parse_websearch(get_utf8_text(PG_GETARG_DATUM(0))));
}

SQL_FUNCTION(labelquery_all_of) {
  return join_labels(QueryBuilder::make_and(), PG_GETARG_DATUM(0));
}

SQL_FUNCTION(labelquery_any_of) {
  return join_labels(QueryBuilder::make_or(), PG_GETARG_DATUM(0));
}

SQL_FUNCTION(labelquery_and) {
  return join_arguments(QueryBuilder::make_and(), fcinfo);
}

SQL_FUNCTION(labelquery_or) {
  return join_arguments(QueryBuilder::make_or(), fcinfo);
}

SQL_FUNCTION(labelquery_not) {
  const QueryBuilder operand = QueryBuilder::copy_query(get_query(PG_GETARG_DATUM(0)));
  return make_bytea_datum(QueryBuilder::make_not(operand).finish());
}

// Returns the distinct labels of the query that are not in the array.
SQL_FUNCTION(labelquery_labels_except) {
  std::set<std::string> seen;
  for (const std::string& label : get_array_strings(PG_GETARG_DATUM(1), [](std::size_t) {})) {
    check_for_interrupts();
    seen.insert(labels::make_match_key(label));
  }
  std::vector<std::string> missing_labels;
  labels::for_each_term(get_query(PG_GETARG_DATUM(0)), [&](labels::Term term) {
    if (seen.insert(labels::make_match_key(term.get_label())).second) {
      missing_labels.emplace_back(term.get_label());
    }
  });
  return make_text_array_datum(missing_labels);
}

}  // namespace pga::pg
