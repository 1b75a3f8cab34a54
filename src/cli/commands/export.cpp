// pg_annotate export: streams a table's labels and tags as CSV or JSON.

#include <unistd.h>

#include <algorithm>
#include <array>
#include <iostream>
#include <utility>

#include "cli/image_table.h"
#include "cli/output.h"
#include "cli/terminal.h"
#include "common/text.h"

namespace pga::cli {
namespace {

// Prevents CSV injection. A spreadsheet evaluates a cell that starts with a formula prefix, even in
// quotes, unless an apostrophe precedes it. A spreadsheet that is configured for another delimiter
// also starts a cell after that delimiter.
std::string quote_csv_cell(std::string_view text) {
  constexpr auto kFormulaPrefixes =
      std::to_array<std::string_view>({"=", "+", "-", "@", "＝", "＋", "－", "＠"});
  std::string cell = "\"";
  for (bool is_cell_start = true; !text.empty(); text.remove_prefix(1)) {
    const auto is_prefix = [&](std::string_view prefix) { return text.starts_with(prefix); };
    if (is_cell_start && std::ranges::any_of(kFormulaPrefixes, is_prefix)) cell += '\'';
    const char character = text.front();
    cell.append(character == '"' ? 2 : 1, character);
    is_cell_start = std::string_view(";\t\r\n").contains(character) ||
                    (is_cell_start && (character == ' ' || character == '"'));
  }
  return cell + '"';
}

// Selects the identifying columns and `extra_columns`, each of which is preceded by a comma.
std::string make_export_query(const ImageTable& table, const std::string& extra_columns) {
  return format_text("SELECT {0}{1} FROM {2} AS t ORDER BY {0}", format_identifying_columns(table),
                     extra_columns, table.name);
}

void export_csv(Database& database, const ImageTable& table) {
  std::string columns;
  const auto add_list_column = [&](const Column& vector, const char* field,
                                   const char* score_condition, const char* alias) {
    columns += format_text(
        ", (SELECT string_agg(u.{}::text, '; ') FROM {}.unnest(t.{}) u WHERE u.score {}) AS {}",
        field, database.get_extension_schema(), vector.quoted_name, score_condition, alias);
  };
  if (table.labels) {
    add_list_column(*table.labels, "label", "> 0", "labels");
    add_list_column(*table.labels, "label", "= 0", "rejected");
  }
  if (table.tags) {
    add_list_column(*table.tags, "label", "> 0", "tags");
    add_list_column(*table.tags, "score", "> 0", "scores");
  }
  const bool is_terminal = isatty(STDOUT_FILENO) != 0;
  const auto print_row = [&](const Json& row) {
    for (const char* separator = ""; const Json& value : row) {
      std::cout << std::exchange(separator, ",");
      if (value.is_null()) continue;
      const std::string text = value.is_string() ? value.get<std::string>() : value.dump();
      std::cout << (value.is_number()
                        ? text
                        : quote_csv_cell(is_terminal ? escape_for_terminal(text) : text));
    }
    std::cout << "\r\n";
  };
  const std::string select = make_export_query(table, columns);
  const pqxx::result description = database.query(select + " LIMIT 0");
  Json header;
  for (int i = 0; i < description.columns(); ++i) header.push_back(description.column_name(i));
  if (!is_terminal) std::cout << "\xEF\xBB\xBF";  // Excel needs a byte-order mark to read UTF-8.
  print_row(header);
  database.stream_rows(select, print_row);
}

void export_json(Database& database, const ImageTable& table) {
  std::string columns;
  if (table.labels) columns += ", labels";
  if (table.tags) columns += ", " + table.tags->quoted_name + " AS tags";
  const std::string select = make_export_query(table, columns);
  std::cout << '[';
  const char* separator = "";
  database.stream_rows(select, [&](const Json& row) {
    std::cout << std::exchange(separator, ",") << '\n' << serialize_json(row);
  });
  std::cout << "\n]\n";
}

ExitCode run_export(const std::string& table_name, const CommonOptions& common) {
  Database database(common.dsn);
  database.cancel_on_interrupt();
  const ImageTable table = find_image_table(database, table_name);
  check_has_labels_or_tags(table);
  (common.json ? export_json : export_csv)(database, table);
  return ExitCode::kSuccess;
}

}  // namespace

CommandHandler register_export_command(CLI::App& command) {
  const auto table_name = std::make_shared<std::string>();
  add_table_option(command, *table_name);
  add_examples(command, {"> tags.csv", "--table photos --json > tags.json"});
  return [table_name](const CommonOptions& common) { return run_export(*table_name, common); };
}

}  // namespace pga::cli
