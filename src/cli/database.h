#pragma once

#include <libpq-fe.h>

#include <functional>
#include <map>
#include <nlohmann/json.hpp>
#include <pqxx/pqxx>
#include <string>

#include "common/error.h"

namespace pga::cli {

using Json = nlohmann::ordered_json;

// Returns the server's SQLSTATE, message, detail and hint as an Error.
Error parse_server_error(const pqxx::sql_error& error);

// A database connection with client encoding UTF-8. Not thread-safe, except for cancel().
// A pooler may run each transaction in another session, so callers must not use session state:
// no SET, no session-level advisory lock, no named prepared statement and no backendpid().
class Database {
 public:
  // `dsn` is a database name, a libpq connection string or a URL.
  explicit Database(const std::string& dsn);

  // Runs `body` at READ COMMITTED, and rolls back if it throws. A nested call joins the outer one.
  void run_transaction(const std::function<void()>& body);

  // Applies a setting as by SET LOCAL to every later run_transaction(), query() and query_rows().
  void set_local(const std::string& name, const std::string& value) { settings_[name] = value; }

  // Valid only until the current run_transaction() ends.
  int get_backend_pid() {
    return query("SELECT pg_catalog.pg_backend_pid()").one_field().as<int>();
  }

  // Queries autocommit outside run_transaction(). They throw a server error as an Error, and
  // pqxx::broken_connection if the connection is lost.
  pqxx::result query(const std::string& sql, const pqxx::params& parameters = {});
  // Returns an array with one object per row. A labelvec is an object, by descending score.
  Json query_rows(const std::string& select, const pqxx::params& parameters = {});
  // Like query_rows(), but holds only one row in memory.
  void stream_rows(const std::string& select, const std::function<void(const Json&)>& on_row);

  bool has_extension();
  // Returns the quoted schema of the extension's types, operators and annotate_image(), which need
  // not be on the search path. Throws if the extension is not installed in the database.
  const std::string& get_extension_schema();

  // Makes SIGINT, SIGTERM and SIGHUP cancel this connection's query before they end the process.
  void cancel_on_interrupt();

  // Cancels the running query, if there is one and the server is reachable. Thread-safe.
  void cancel() noexcept;

  // Replaces the default handler, which prints notices on standard error.
  void set_notice_handler(const std::function<void(const Error&)>& on_notice);

  pqxx::connection& get_connection() { return connection_; }
  // For what libpqxx lacks, such as binary COPY.
  PGconn* get_raw_connection() { return raw_connection_; }

 private:
  pqxx::result execute(const std::string& sql, const pqxx::params& parameters);
  void execute_script(const std::string& statements);
  [[noreturn]] void throw_server_error(const pqxx::sql_error& error);

  PGconn* raw_connection_;
  pqxx::connection connection_;  // Owns raw_connection_.
  std::string extension_schema_;
  std::map<std::string, std::string> settings_;
};

}  // namespace pga::cli
