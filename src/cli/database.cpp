#include "cli/database.h"

#include <array>
#include <atomic>
#include <csignal>

#include "cli/terminal.h"
#include "common/text.h"

namespace pga::cli {
namespace {

std::atomic<PGcancel*> interrupt_cancel_handle;

// Async-signal-safe, as libpq documents for PQcancel().
void send_cancel_request(PGcancel* handle) {
  std::array<char, 256> error_buffer{};
  PQcancel(handle, error_buffer.data(), error_buffer.size());
}

void cancel_and_reraise(int signal_number) {
  send_cancel_request(interrupt_cancel_handle);
  raise(signal_number);
}

PGconn* connect_with_encoding(const std::string& dsn, const char* encoding) {
  const std::array<const char*, 4> keys{"fallback_application_name", "dbname", "client_encoding"};
  const std::array<const char*, 4> values{"pg_annotate", dsn.c_str(), encoding};
  PGconn* connection = PQconnectdbParams(keys.data(), values.data(), /*expand_dbname=*/1);
  if (PQstatus(connection) == CONNECTION_OK) return connection;
  const std::string message = PQerrorMessage(connection);
  PQfinish(connection);
  throw pqxx::broken_connection(message);
}

// The encoding is a startup parameter, which a pooler restores for each transaction.
PGconn* open_connection(const std::string& dsn) {
  PGconn* connection = connect_with_encoding(dsn, "UTF8");
  const char* server_encoding = PQparameterStatus(connection, "server_encoding");
  if (server_encoding == nullptr || std::string_view(server_encoding) != "SQL_ASCII") {
    return connection;
  }
  // A SQL_ASCII database raises an error rather than send invalid UTF-8 to a UTF8 client.
  PQfinish(connection);
  return connect_with_encoding(dsn, "SQL_ASCII");
}

// libpqxx exposes only libpq's formatted text: "SEVERITY:  message", then one prefixed line for
// each other field.
Error parse_server_message(std::string_view sqlstate, std::string text) {
  if (text.ends_with('\n')) text.pop_back();
  const auto pop_field = [&](std::string_view prefix) {
    const size_t offset = text.rfind(prefix);
    if (offset == std::string::npos) return std::string();
    std::string field = text.substr(offset + prefix.size());
    text.resize(offset);
    return field;
  };
  pop_field("\nQUERY:  ");
  std::string hint = pop_field("\nHINT:  ");
  std::string detail = pop_field("\nDETAIL:  ");
  pop_field("\nLINE ");  // Quotes generated SQL, which the user did not write.
  const size_t severity_end = text.find(":  ");
  if (severity_end != std::string::npos) text.erase(0, severity_end + 3);
  return {sqlstate, text, std::move(hint), std::move(detail)};
}

std::string make_json_query(const std::string& select) {
  return "SELECT pg_catalog.row_to_json(r.*) FROM (" + select + ") AS r";
}

Json parse_json_row(std::string_view text) {
  return Json::parse(escape_invalid_utf8(text, R"(\\x)"));
}

}  // namespace

Error parse_server_error(const pqxx::sql_error& error) {
  return parse_server_message(error.sqlstate(), error.what());
}

Database::Database(const std::string& dsn)
    : raw_connection_(open_connection(dsn)),
      connection_(pqxx::connection::seize_raw_connection(raw_connection_)) {
  PQsetErrorContextVisibility(raw_connection_, PQSHOW_CONTEXT_NEVER);
  set_notice_handler(print_error);
}

void Database::run_transaction(const std::function<void()>& body) {
  if (PQtransactionStatus(raw_connection_) != PQTRANS_IDLE) return body();
  std::string begin = "BEGIN ISOLATION LEVEL READ COMMITTED";
  for (const auto& [name, value] : settings_) {
    begin += format_text("; SELECT pg_catalog.set_config({}, {}, true)", connection_.quote(name),
                         connection_.quote(value));
  }
  try {
    execute_script(begin);
    body();
    execute_script("COMMIT");
  } catch (...) {
    // Through libpq, so that a failed rollback cannot replace the original exception.
    if (PQtransactionStatus(raw_connection_) != PQTRANS_IDLE) {
      PQclear(PQexec(raw_connection_, "ROLLBACK"));
    }
    throw;
  }
}

pqxx::result Database::query(const std::string& sql, const pqxx::params& parameters) {
  if (settings_.empty()) return execute(sql, parameters);
  pqxx::result result;
  run_transaction([&] { result = execute(sql, parameters); });
  return result;
}

void Database::execute_script(const std::string& statements) {
  try {
    pqxx::nontransaction(connection_).exec(statements);
  } catch (const pqxx::sql_error& error) {
    throw_server_error(error);
  }
}

pqxx::result Database::execute(const std::string& sql, const pqxx::params& parameters) {
  try {
    return pqxx::nontransaction(connection_).exec(sql, parameters);
  } catch (const pqxx::sql_error& error) {
    throw_server_error(error);
  }
}

void Database::throw_server_error(const pqxx::sql_error& error) {
  if (!connection_.is_open()) throw pqxx::broken_connection(parse_server_error(error).what());
  throw parse_server_error(error);
}

Json Database::query_rows(const std::string& select, const pqxx::params& parameters) {
  Json rows = Json::array();
  for (const auto& row : query(make_json_query(select), parameters)) {
    rows.push_back(parse_json_row(row[0].view()));
  }
  return rows;
}

void Database::stream_rows(const std::string& select,
                           const std::function<void(const Json&)>& on_row) {
  try {
    pqxx::nontransaction session(connection_);
    for (const auto& [row] : session.stream<std::string_view>(make_json_query(select))) {
      on_row(parse_json_row(row));
    }
  } catch (const pqxx::sql_error& error) {
    throw_server_error(error);
  }
}

bool Database::has_extension() {
  if (extension_schema_.empty()) {
    extension_schema_ = query(R"(SELECT min(extnamespace::regnamespace::text)
                                 FROM pg_catalog.pg_extension WHERE extname = 'pg_annotate')")
                            .one_field()
                            .view();
  }
  return !extension_schema_.empty();
}

const std::string& Database::get_extension_schema() {
  if (!has_extension()) {
    throw Error(sqlstate::kUndefinedObject,
                format_text(R"(extension "pg_annotate" does not exist in database "{}")",
                            connection_.dbname()),
                "Run CREATE EXTENSION pg_annotate in it as a superuser, or select another database "
                "with --dsn.");
  }
  return extension_schema_;
}

void Database::set_notice_handler(const std::function<void(const Error&)>& on_notice) {
  connection_.set_notice_handler(
      [on_notice](pqxx::zview text) { on_notice(parse_server_message("", std::string(text))); });
}

void Database::cancel() noexcept {
  PGcancel* handle = PQgetCancel(raw_connection_);
  send_cancel_request(handle);
  PQfreeCancel(handle);
}

void Database::cancel_on_interrupt() {
  PQfreeCancel(interrupt_cancel_handle.exchange(PQgetCancel(raw_connection_)));
  for (const int signal_number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action{};
    sigaction(signal_number, nullptr, &action);
    if (action.sa_handler == SIG_IGN) continue;  // For example under nohup.
    action.sa_handler = cancel_and_reraise;
    action.sa_flags = static_cast<int>(SA_RESETHAND);
    sigaction(signal_number, &action, nullptr);
  }
}

}  // namespace pga::cli
