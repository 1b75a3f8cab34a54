#include "cli/import/batch_writer.h"

#include <boost/endian/buffers.hpp>
#include <unordered_set>

#include "cli/import/advisory_locks.h"

namespace pga::cli {
namespace {

using namespace std::string_view_literals;

constexpr auto kCopyHeader = "PGCOPY\n\xFF\r\n\0\0\0\0\0\0\0\0\0"sv;
constexpr auto kRowHeader = "\0\2"sv;  // The field count.
constexpr auto kCopyTrailer = "\xFF\xFF"sv;

using LibpqResult = std::unique_ptr<PGresult, decltype(&PQclear)>;
using RowPointers = std::vector<const ImageRow*>;

std::string encode_field_length(std::string_view field) {
  const boost::endian::big_int32_buf_t length(static_cast<int32_t>(field.size()));
  return {reinterpret_cast<const char*>(length.data()), sizeof length};
}

// Errors are reported by the result of the COPY.
void send_copy_data(PGconn* connection, std::string_view bytes) {
  // Both sides copy each message whole, which is faster while it fits in the cache.
  constexpr size_t kMessageBytes = 64 << 10;
  for (size_t offset = 0; offset < bytes.size(); offset += kMessageBytes) {
    const std::string_view message = bytes.substr(offset, kMessageBytes);
    PQputCopyData(connection, message.data(), static_cast<int>(message.size()));
  }
}

void copy_rows(Database& database, const std::string& table, const RowPointers& rows) {
  PGconn* connection = database.get_raw_connection();
  const std::string copy = "COPY " + table + " (path, image) FROM STDIN (FORMAT binary)";
  LibpqResult result(PQexec(connection, copy.c_str()), PQclear);
  if (PQresultStatus(result.get()) == PGRES_COPY_IN) {
    send_copy_data(connection, kCopyHeader);
    for (const ImageRow* row : rows) {
      send_copy_data(connection, std::string(kRowHeader) + encode_field_length(row->path) +
                                     row->path + encode_field_length(row->image));
      send_copy_data(connection, row->image);
    }
    send_copy_data(connection, kCopyTrailer);
    PQputCopyEnd(connection, nullptr);
    result.reset(PQgetResult(connection));
    PQclear(PQgetResult(connection));  // Consumes the null that ends the results.
  }
  if (PQresultStatus(result.get()) == PGRES_COMMAND_OK) return;
  const char* state = PQresultErrorField(result.get(), PG_DIAG_SQLSTATE);
  if (PQstatus(connection) != CONNECTION_OK || state == nullptr) {
    throw pqxx::broken_connection(PQerrorMessage(connection));
  }
  throw Error(state, PQresultErrorField(result.get(), PG_DIAG_MESSAGE_PRIMARY));
}

void insert_rows(Database& database, const std::string& table, const RowPointers& rows) {
  for (const ImageRow* row : rows) {
    database.query("INSERT INTO " + table + " (path, image) VALUES ($1, $2)",
                   {row->path, pqxx::binary_cast(row->image)});
  }
}

// The table need not have a unique index, so the check and the write share a lock.
void commit_new_rows(Database& database, const std::string& table, std::span<ImageRow> rows,
                     decltype(copy_rows)& write_rows) {
  std::vector<std::string> paths;
  for (const ImageRow& row : rows) paths.push_back(row.path);
  database.run_transaction([&] {
    lock_table_import(database, table);
    std::unordered_set<std::string> stored_paths;
    for (const auto& row :
         database.query("SELECT path::text FROM " + table + " WHERE path = ANY ($1)",
                        {database.get_connection(), paths})) {
      stored_paths.emplace(row[0].view());
    }
    RowPointers new_rows;
    for (ImageRow& row : rows) {
      const bool is_new = stored_paths.insert(row.path).second;
      row.status = is_new ? ImageRow::kInserted : ImageRow::kDuplicate;
      if (is_new) new_rows.push_back(&row);
    }
    if (!new_rows.empty()) write_rows(database, table, new_rows);
  });
}

bool is_caused_by_row(const Error& error) {
  constexpr std::string_view kCheckViolation = "23514";
  const std::string& state = error.sqlstate();
  return state.starts_with("22") || state == kCheckViolation ||
         state == sqlstate::kProgramLimitExceeded;
}

// Finds the failing rows by bisection.
void insert_valid_rows(Database& database, const std::string& table, std::span<ImageRow> rows) {
  try {
    commit_new_rows(database, table, rows, insert_rows);
  } catch (const Error& error) {
    if (error.sqlstate() == sqlstate::kQueryCanceled) throw;
    if (rows.size() > 1) {
      insert_valid_rows(database, table, rows.first(rows.size() / 2));
      insert_valid_rows(database, table, rows.subspan(rows.size() / 2));
      return;
    }
    if (!is_caused_by_row(error)) throw;
    rows.front().status = ImageRow::kRejected;
    rows.front().error = error.what();
  }
}

}  // namespace

void write_batch(Database& database, const std::string& table, std::span<ImageRow> rows) {
  try {
    commit_new_rows(database, table, rows, copy_rows);
  } catch (const Error& error) {
    if (error.sqlstate() == sqlstate::kQueryCanceled) throw;
    // COPY fails as a whole, and does not support views or row-level security.
    insert_valid_rows(database, table, rows);
  }
}

}  // namespace pga::cli
