// Endpoints that describe and search the table.

#include "cli/serve/app_state.h"
#include "cli/serve/endpoint.h"
#include "common/text.h"

namespace pga::cli::serve {
namespace {

// Fills the last row of a grid with 2, 3, 4, 5 or 6 columns.
constexpr int kPageSize = 60;
// One extra row tells the page that there is a next one.
constexpr int kPageFetchCount = kPageSize + 1;
constexpr int kMaxFacetRows = 200'000;

std::string describe_table(const RequestContext& context) {
  return context.app.reload_table(context.database)->get_metadata().dump();
}

std::string start_tagging(const RequestContext& context) {
  context.query("SELECT annotate.make_searchable({source}, $1)", {context.app.get_default_model()});
  return kJsonNull;
}

// Combines the search text `q` and the selected facets `with` into one labelquery. Returns nullopt
// if there are neither. It is a separate query, so that the planner sees the result as a constant.
std::optional<std::string> make_label_query(const RequestContext& context) {
  constexpr const char* kSql = R"(
    SELECT coalesce(annotate.websearch($1) && annotate.all_of(selected),
                    annotate.all_of(nullif(selected, '{}')))
    FROM (SELECT ARRAY(SELECT json_array_elements_text($2::json)) AS selected) AS facets)";
  return get_first_field(
             context.query(kSql, {context.find_parameter("q"), context.find_parameter("with")}))
      .get<std::string>();
}

// `distance` and `filter` are SQL expressions whose $1 is `argument`. Ties are ordered by key, so
// that pages neither repeat nor skip a row. One ORDER BY on both would not use the index.
std::string query_nearest_rows(const RequestContext& context, const std::string& distance,
                               const std::string& filter, const std::string& argument,
                               int64_t offset) {
  const std::string sql = format_text(R"(
    SELECT coalesce(json_agg(r.*), '[]') FROM (
      SELECT {{select_list}}, 1 - page."~distance" AS score FROM (
        SELECT * FROM (
          SELECT {{key_columns}}, {} AS "~distance" FROM {{table}} WHERE {}
          ORDER BY "~distance" FETCH FIRST ($2::bigint + $3::bigint) ROWS WITH TIES) AS nearest
        ORDER BY "~distance", {{key_columns}} OFFSET $2 LIMIT $3) AS page
      JOIN {{table}} USING ({{key_columns}})
      ORDER BY page."~distance", ROW({{key_columns}})) AS r)",
                                      distance, filter);
  return context.query_json(sql, {argument, offset, kPageFetchCount});
}

std::string query_page_rows(const RequestContext& context, int64_t offset) {
  if (const auto reference_key = context.find_parameter("like")) {
    const std::string distance =
        "{merged_labels} <-> (SELECT {merged_labels} FROM {table} WHERE {matches_key})";
    return query_nearest_rows(context, distance, distance + " < 1 AND NOT ({matches_key})",
                              *reference_key, offset);
  }
  if (const auto label_query = make_label_query(context)) {
    return query_nearest_rows(context, "{merged_labels} <=> $1::labelquery",
                              "{merged_labels} @@ $1::labelquery", *label_query, offset);
  }
  return context.query_json(
      R"(
    SELECT coalesce(json_agg(r.*), '[]') FROM (
      SELECT {select_list}
      FROM (SELECT {key_columns} FROM {table} ORDER BY {key_columns} OFFSET $1 LIMIT $2) AS page
      JOIN {table} USING ({key_columns}) ORDER BY ROW({key_columns})) AS r)",
      {offset, kPageFetchCount});
}

std::string search_rows(const RequestContext& context) {
  const int64_t page = pqxx::from_string<int>(context.find_parameter("page").value_or("1"));
  return format_text(R"({{"per_page": {}, "rows": {}}})", kPageSize,
                     query_page_rows(context, (page - 1) * kPageSize));
}

std::string count_facets(const RequestContext& context) {
  return context.query_json(
      R"(
    SELECT json_build_object('pictures', least(count(*), $2), 'is_cut', count(*) > $2,
                             'labels', annotate.facets(merged_labels))
    FROM (SELECT {merged_labels} AS merged_labels FROM {table}
          WHERE $1::labelquery IS NULL OR {merged_labels} @@ $1::labelquery
          LIMIT $2::bigint + 1) AS matches)",
      {make_label_query(context), kMaxFacetRows});
}

std::string get_vocabulary(const RequestContext& context) {
  return context.query_json("SELECT json_agg(label) FROM annotate.vocabulary($1)",
                            {context.table.get_model()});
}

// Of the first three words of `q` that the model does not know, returns those that no row has.
std::string find_unknown_words(const RequestContext& context) {
  return context.query_json(
      R"(
    SELECT coalesce(json_agg(word), '[]')
    FROM unnest((annotate.unknown_labels(annotate.websearch($1), $2))[:3]) AS unknown (word)
    WHERE NOT EXISTS (
      SELECT FROM {table} WHERE {merged_labels} @@ annotate.any_of(ARRAY[unknown.word])))",
      {context.get_parameter("q"), context.table.get_model()});
}

std::string get_row(const RequestContext& context) {
  return context.query_json(
      "SELECT to_json(r.*) FROM (SELECT {select_list} FROM {table} WHERE {matches_key}) AS r",
      {context.get_parameter("key")});
}

}  // namespace

std::vector<Endpoint> get_search_endpoints() {
  return {{Endpoint::kRead, "table", describe_table},
          {Endpoint::kWrite, "start-tagging", start_tagging},
          {Endpoint::kRead, "search", search_rows},
          {Endpoint::kRead, "facets", count_facets},
          {Endpoint::kRead, "vocabulary", get_vocabulary},
          {Endpoint::kRead, "unknown-words", find_unknown_words},
          {Endpoint::kRead, "row", get_row}};
}

}  // namespace pga::cli::serve
