#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

namespace pga::worker {

// Each cell holds a value's text form in UTF-8, except that a bytea is a handle for its Database.
// NULL is empty. The text of a SQL_ASCII database is passed as it is.
using Rows = std::vector<std::vector<std::string>>;

// The database whose queue is drained: this server's own, or one across the network.
class Database {
 public:
  virtual ~Database() = default;

  // Runs `body` at READ COMMITTED, and rolls back if it throws. Database errors are thrown as
  // Error.
  virtual void run_transaction(const std::function<void()>& body) = 0;

  // Only inside a transaction. The parameters are text.
  virtual Rows execute_query(const std::string& sql,
                             const std::vector<std::string>& parameters) = 0;

  // For a cell of a bytea column that is not NULL, in the transaction of its query.
  virtual size_t get_bytea_size(const std::string& cell) = 0;
  virtual void copy_bytea(const std::string& cell, std::span<char> buffer) = 0;
};

}  // namespace pga::worker
