// pg_annotate status: prints the engine's state, the models, progress and failures.

#include <chrono>
#include <iostream>
#include <utility>

#include "cli/image_table.h"
#include "cli/output.h"
#include "cli/progress.h"

namespace pga::cli {
namespace {

struct StatusOptions {
  std::string table;
  bool wait = false;
};

void wait_until_tagged(Database& database, const std::string& table) {
  // Workers retry every few seconds, so a watch whose error was just fixed resumes within this.
  constexpr auto kStallTimeout = std::chrono::seconds(15);
  auto last_active_time = std::chrono::steady_clock::now();
  ProgressBar bar;
  while (!database.query("SELECT annotate.wait($1, '0.5 s')", {table}).one_field().as<bool>()) {
    const Json watches = database.query_rows(
        R"(SELECT * FROM annotate.progress WHERE task = 'watch' AND source = $1::regclass
           AND phase <> 'idle' ORDER BY error IS NULL LIMIT 1)",
        {table});
    if (watches.empty()) continue;
    const Json& watch = watches.front();
    if (watch.at("phase") == "paused") {
      throw Error(sqlstate::kNotInPrerequisiteState, "the watch on " + table + " is paused",
                  "Resume it with annotate.resume().");
    }
    const auto now = std::chrono::steady_clock::now();
    if (watch.at("phase") != "stalled") last_active_time = now;
    if (now - last_active_time > kStallTimeout) {
      throw Error(sqlstate::kNotInPrerequisiteState,
                  "the watch on " + table + " is stalled: " + format_value(watch.at("error")),
                  "pg_annotate doctor says how to fix it.");
    }
    bar.update(watch);
  }
}

// Progress and failures cover all tables if `table` is unset.
Json query_status(Database& database, const std::optional<std::string>& table) {
  const std::string table_filter = " WHERE source = coalesce($1::regclass, source)";
  return {
      {"engine", database.query_rows("SELECT * FROM annotate.engine").at(0)},
      {"models",
       database.query_rows(R"(SELECT model, version, method, backbone, images, labels, f1, map
                              FROM annotate.models WHERE is_current)")},
      {"progress",
       database.query_rows(R"(SELECT task, source, model, phase, done, waiting, failed, rate,
                                time_left, error FROM annotate.progress)" +
                               table_filter + " ORDER BY source::text, task",
                           {table})},
      {"failures", database.query_rows("SELECT source, key, cause FROM annotate.failures" +
                                           table_filter + " ORDER BY failed_at DESC, key LIMIT 20",
                                       {table})}};
}

ExitCode run_status(const StatusOptions& options, const CommonOptions& common) {
  Database database(common.dsn);
  database.cancel_on_interrupt();
  database.get_extension_schema();  // Its error is clearer than the server's for a missing view.
  std::optional<std::string> table;
  if (options.wait || !options.table.empty()) {
    table = find_image_table(database, options.table).name;
    if (options.wait) wait_until_tagged(database, *table);
  }
  const Json status = query_status(database, table);
  if (common.json) {
    print_json(status);
  } else {
    for (const char* separator = ""; const auto& section : status.items()) {
      if (section.value().empty()) continue;
      std::cout << std::exchange(separator, "\n") << "# " << section.key() << '\n';
      (section.value().is_array() ? print_table : print_fields)(section.value());
    }
  }
  return options.wait && !status.at("failures").empty() ? ExitCode::kPartialFailure
                                                        : ExitCode::kSuccess;
}

}  // namespace

CommandHandler register_status_command(CLI::App& command) {
  const auto options = std::make_shared<StatusOptions>();
  command.add_option("-t,--table", options->table, "Only this table's progress and failures");
  command.add_flag("--wait", options->wait,
                   "First waits until that table, or the only watched one, has all its tags");
  add_examples(command, {"--wait", "--table photos --json"});
  return [options](const CommonOptions& common) { return run_status(*options, common); };
}

}  // namespace pga::cli
