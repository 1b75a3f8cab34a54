// pg_annotate doctor: checks the server, the extension, the engine and the watches.

#include <algorithm>
#include <iostream>

#include "cli/output.h"
#include "common/text.h"

namespace pga::cli {
namespace {

// A GIF of one white pixel, as a bytea literal.
constexpr const char* kProbeImage =
    "\\x47494638396101000100800000ffffff0000002c00000000010001000002024401003b";

class DiagnosticReport {
 public:
  // `state` is "ok", "warning" (the installation still works) or "problem".
  void add(const std::string& state, const std::string& check_name, const std::string& message,
           const std::string& hint = {}) {
    entries_.push_back(
        {{"state", state}, {"check", check_name}, {"finding", message}, {"cure", hint}});
  }

  // Adds the message that `check` returns, or the error that it throws. Returns true on success.
  bool run_check(const std::string& check_name, const std::function<std::string()>& check) {
    try {
      add("ok", check_name, check());
      return true;
    } catch (const Error& error) {
      add("problem", check_name, error.what(), error.hint());
    } catch (const pqxx::broken_connection& error) {
      const std::string message = error.what();
      add("problem", check_name, message.substr(0, message.find('\n')),
          "Start the server, and select it with --dsn or PGHOST, PGPORT, PGUSER and PGDATABASE.");
    }
    return false;
  }

  void print(bool as_json) const {
    if (as_json) return print_json(entries_);
    for (const Json& entry : entries_) {
      std::cout << format_text("{:<9}{}: {}\n", format_value(entry["state"]),
                               format_value(entry["check"]), format_value(entry["finding"]));
      const std::string hint = format_value(entry["cure"]);
      if (!hint.empty()) std::cout << format_text("{:<9}{}\n", "", hint);
    }
  }

  bool has_problems() const {
    return std::ranges::any_of(entries_,
                               [](const Json& entry) { return entry["state"] == "problem"; });
  }

 private:
  Json entries_ = Json::array();
};

[[noreturn]] void throw_check_failure(const std::string& message, const std::string& hint) {
  throw Error(sqlstate::kNotInPrerequisiteState, message, hint);
}

std::string check_server(Database& database) {
  const pqxx::connection& connection = database.get_connection();
  const int major_version = connection.server_version() / 10000;
  const std::string description = format_text("PostgreSQL {}, database {}, role {}", major_version,
                                              connection.dbname(), connection.username());
  if (major_version < 15 || major_version > 18) {
    throw_check_failure(description, "pg_annotate needs PostgreSQL 15 to 18.");
  }
  return description;
}

std::string check_extension(Database& database) {
  const Json rows =
      database.query_rows("SELECT * FROM pg_available_extensions WHERE name = 'pg_annotate'");
  if (rows.empty()) {
    throw_check_failure(
        "its files are not installed in this server",
        "Install the package for this version of PostgreSQL, or run make install "
        "PG_CONFIG=/path/to/its/pg_config. Managed hosts such as RDS cannot load it.");
  }
  const std::string& schema = database.get_extension_schema();
  const std::string installed_version = rows[0]["installed_version"];
  const std::string available_version = rows[0]["default_version"];
  if (installed_version != available_version) {
    throw_check_failure(
        format_text("the database has version {}, and the server {}", installed_version,
                    available_version),
        "Restart the server, and run ALTER EXTENSION pg_annotate UPDATE as a superuser.");
  }
  if (installed_version != PG_ANNOTATE_VERSION) {
    throw_check_failure(format_text("the server has version {}, and this command {}",
                                    available_version, PG_ANNOTATE_VERSION),
                        "Install the same release on both machines.");
  }
  database.query("SELECT '{}'::" + schema + ".labelvec");  // Loads the shared library.
  return format_text("version {} in schema {}", installed_version, schema);
}

void check_engine(Database& database, DiagnosticReport& report) {
  if (database.query_rows("SELECT state FROM annotate.engine")[0]["state"] == "off") {
    report.add("warning", "engine", "it is off, so only remote workers can tag",
               "Set pg_annotate.enabled = on, and reload the server's settings.");
    return;
  }
  // A watch may use a model version that is no longer current.
  for (const Json& row : database.query_rows(
           R"(SELECT regexp_replace(model || '@' || version, '^imagenet@1$', 'imagenet') AS model
              FROM annotate.models WHERE is_current
              UNION SELECT model FROM annotate.watches() ORDER BY 1)")) {
    const std::string model = row["model"];
    report.run_check("model " + model, [&] {
      database.query("SELECT " + database.get_extension_schema() + ".annotate_image($1, $2)",
                     {kProbeImage, model});
      return "it tags an image";
    });
  }
  const Json engine = database.query_rows("SELECT * FROM annotate.engine").at(0);
  if (engine["state"] != "running") return;  // The model checks have reported the cause.
  report.add("ok", "engine",
             format_text("{} in {}, threads: {}", format_value(engine["device"]),
                         format_value(engine["precision"]), format_value(engine["threads"])));
  if (engine["sandbox"] != "seccomp, landlock") {
    report.add("warning", "sandbox", "active: " + format_value(engine["sandbox"]),
               "To confine the decoders fully, use Linux 5.13 or later with Landlock enabled, "
               "and let the container call landlock_* and seccomp.");
  }
}

void check_sampled_rows(Database& database, const Json& watch, const std::string& relabel_statement,
                        DiagnosticReport& report) {
  const std::string table = watch["source"];
  const std::string check_name = "watch on " + table;
  try {
    for (const Json& sample :
         database.query_rows("SELECT * FROM annotate.check_watch($1) WHERE tags_column = $2",
                             {table, watch["tags_column"].get<std::string>()})) {
      if (sample["missed_rows"] != 0) {
        report.add(
            "problem", check_name,
            format_text("{} of {} sampled rows have no tags, and are neither queued nor failed",
                        format_value(sample["missed_rows"]), format_value(sample["sampled_rows"])),
            relabel_statement);
      }
      if (sample["differing_rows"] != 0) {
        report.add("warning", check_name,
                   format_text("{} of {} sampled rows have other tags than the model gives them",
                               format_value(sample["differing_rows"]),
                               format_value(sample["compared_rows"])),
                   "Unless the application wrote those tags: " + relabel_statement);
      }
    }
  } catch (const Error& error) {
    report.add("problem", check_name, error.what(), error.hint());
  }
}

void check_watches(Database& database, DiagnosticReport& report) {
  for (const Json& watch : database.query_rows(
           R"(SELECT w.*, quote_literal(source) AS source_literal,
                quote_ident(tags_column) AS quoted_tags_column,
                EXISTS (SELECT FROM pg_index JOIN pg_attribute a ON a.attrelid = indrelid
                        WHERE indrelid = source AND indisvalid AND a.attnum = ANY (indkey)
                          AND a.attname = tags_column) AS is_indexed
              FROM annotate.monitored_watches() w ORDER BY source::text, tags_column)")) {
    const std::string table = watch["source"];
    const std::string check_name = "watch on " + table;
    const auto format_call = [&](const char* function) {
      return format_text("SELECT annotate.{}({});", function,
                         watch["source_literal"].get<std::string>());
    };
    if (watch["phase"] == "stalled") {
      report.add("problem", check_name,
                 watch["error"].is_null() ? "stalled: only the table's owner can see the error"
                                          : watch["error"].get<std::string>(),
                 "It resumes automatically once that is fixed.");
    } else if (watch["phase"] == "paused") {
      report.add("warning", check_name, "paused", format_call("resume"));
    } else {
      report.add("ok", check_name, watch["phase"]);
    }
    if (!watch["model"].is_null() && watch["phase"] != "stalled") {
      check_sampled_rows(database, watch, format_call("relabel"), report);
    }
    if (watch["failed"] != 0) {
      report.add("warning", check_name,
                 "rows that could not be tagged: " + format_value(watch["failed"]),
                 "pg_annotate status lists the errors. To retry the rows: " + format_call("retry"));
    }
    if (watch["is_indexed"] == false) {
      report.add("warning", check_name, "its tags have no index, so a search reads every row",
                 format_text("CREATE INDEX ON {} USING gist ({});", table,
                             watch["quoted_tags_column"].get<std::string>()));
    }
  }
}

ExitCode run_doctor(const CommonOptions& common) {
  DiagnosticReport report;
  std::unique_ptr<Database> database;
  const auto connect_and_check_server = [&] {
    database = std::make_unique<Database>(common.dsn);
    database->cancel_on_interrupt();
    database->set_local("statement_timeout", "1min");  // Reports a hang as a problem.
    database->query("SELECT");  // A pooler accepts a connection even if its server is down.
    return check_server(*database);
  };
  if (report.run_check("server", connect_and_check_server) &&
      report.run_check("extension", [&] { return check_extension(*database); })) {
    check_engine(*database, report);
    check_watches(*database, report);
  }
  report.print(common.json);
  return report.has_problems() ? ExitCode::kFailure : ExitCode::kSuccess;
}

}  // namespace

CommandHandler register_doctor_command(CLI::App& command) {
  add_examples(command, {"--dsn 'host=db dbname=shop'"});
  return run_doctor;
}

}  // namespace pga::cli
