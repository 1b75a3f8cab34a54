// pg_annotate search: prints the rows that match a label query best.

#include <climits>

#include "cli/image_table.h"
#include "cli/output.h"
#include "cli/terminal.h"
#include "common/text.h"

namespace pga::cli {
namespace {

struct SearchOptions {
  std::vector<std::string> terms;
  std::string table;
  int limit = 20;
};

// Text with an operator is already a labelquery. annotate.websearch() drops punctuation, and would
// read "!person" as "person".
std::string make_label_query(Database& database, const std::vector<std::string>& terms) {
  std::string text = join_text(terms, " ", std::identity());
  if (text.find_first_of("&|!():") != std::string::npos) return text;
  return database.query("SELECT annotate.websearch($1)", {text}).one_field().as<std::string>();
}

// Returns SQL whose $1 is the labelquery and $2 the limit. Human labels override tags. Rows without
// human labels are searched separately, so that the index on the tags applies to them.
std::string make_search_sql(const ImageTable& table, const std::string& schema) {
  const auto make_top_rows_sql = [&](const std::string& vector, const std::string& filter) {
    return format_text(
        R"((SELECT (1 - ({1} OPERATOR({0}.<=>) $1::{0}.labelquery))::real AS score, {2}, {1} AS tags
            FROM {3} AS t WHERE {4} AND {1} OPERATOR({0}.@@) $1::{0}.labelquery
            ORDER BY {1} OPERATOR({0}.<=>) $1::{0}.labelquery LIMIT $2))",
        schema, vector, format_identifying_columns(table), table.name, filter);
  };
  if (table.tags && table.labels) {
    const std::string& tags = table.tags->quoted_name;
    const std::string merged = format_text("({} OPERATOR({}.||) labels)", tags, schema);
    return make_top_rows_sql(tags, "labels IS NULL") + " UNION ALL " +
           make_top_rows_sql(merged, "labels IS NOT NULL") + " ORDER BY 1 DESC LIMIT $2";
  }
  return make_top_rows_sql(table.tags ? table.tags->quoted_name : "labels", "true");
}

// Runs only for an empty result, since reading a model's vocabulary starts the engine.
void explain_empty_result(Database& database, const ImageTable& table, const std::string& query) {
  print_note("nothing matches " + escape_for_terminal(query));
  try {
    const Json unknown_labels =
        database.query_rows("SELECT annotate.unknown_labels($1, $2) AS labels",
                            {query, get_watch_model(database, table)})[0]["labels"];
    if (!unknown_labels.empty()) {
      print_note("the model does not know: " + format_value(unknown_labels));
    }
  } catch (const Error& error) {
    print_note(std::string("could not read the model's vocabulary: ") + error.what());
  }
}

ExitCode run_search(const SearchOptions& options, const CommonOptions& common) {
  Database database(common.dsn);
  database.cancel_on_interrupt();
  const ImageTable table = find_image_table(database, options.table);
  check_has_labels_or_tags(table);
  const std::string query = make_label_query(database, options.terms);
  const Json rows = database.query_rows(make_search_sql(table, database.get_extension_schema()),
                                        {query, options.limit});
  if (rows.empty()) explain_empty_result(database, table, query);
  (common.json ? print_json : print_table)(rows);
  return ExitCode::kSuccess;
}

}  // namespace

CommandHandler register_search_command(CLI::App& command) {
  const auto options = std::make_shared<SearchOptions>();
  command
      .add_option("query", options->terms,
                  "Words as in a search box, or with any of & | ! ( ) : a label query")
      ->required();
  add_table_option(command, options->table);
  command.add_option("-n,--limit", options->limit, "The maximum number of rows")
      ->check(CLI::Range(1, INT_MAX).description(""))
      ->capture_default_str();
  add_examples(command, {"cat or dog", R"('beach "night sky" -person')",
                         "'(cat | dog:0.8) & !sofa' --limit 100 --json"});
  return [options](const CommonOptions& common) { return run_search(*options, common); };
}

}  // namespace pga::cli
