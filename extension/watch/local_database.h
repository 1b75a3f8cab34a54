#pragma once

#include "extension/pg/postgres_api.h"
#include "worker/database.h"

namespace pga::pg {

// Thrown by a transaction in a database without the extension.
struct ExtensionNotInstalled {};

// The database that this background worker is connected to. A bytea cell holds the stored form of
// the value, such as a TOAST pointer, so that an image is read only when it is sent.
class LocalDatabase : public worker::Database {
 public:
  // Connects the process, so only one instance can be constructed.
  explicit LocalDatabase(Oid database);

  void run_transaction(const std::function<void()>& body) override;
  worker::Rows execute_query(const std::string& sql,
                             const std::vector<std::string>& parameters) override;
  size_t get_bytea_size(const std::string& cell) override;
  void copy_bytea(const std::string& cell, std::span<char> buffer) override;
};

// Exits the process if another session needs exclusive access to the database.
void exit_if_database_is_locked();

// Writes to the server log. Must be called inside a transaction.
void log_worker_message(const std::string& message);

}  // namespace pga::pg
