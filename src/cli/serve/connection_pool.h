#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <semaphore>
#include <string>
#include <vector>

#include "cli/database.h"

namespace pga::cli::serve {

// Database connections for the threads that handle requests. Each has the extension's schema on its
// search path. Thread-safe.
class ConnectionPool {
 public:
  using Lease = std::unique_ptr<Database, std::function<void(Database*)>>;

  static constexpr int kMaxConnections = 8;

  explicit ConnectionPool(std::string dsn) : dsn_(std::move(dsn)) {}

  // Blocks while kMaxConnections are in use. When the lease ends, the connection returns to the
  // pool if `is_reusable`, and is closed otherwise.
  Lease acquire_connection(bool is_reusable = true);

  // Opens a connection that does not count towards kMaxConnections.
  std::unique_ptr<Database> open_connection() const;

 private:
  std::unique_ptr<Database> pop_idle_connection();

  std::string dsn_;
  std::counting_semaphore<kMaxConnections> free_slots_{kMaxConnections};
  std::mutex mutex_;
  std::vector<std::unique_ptr<Database>> idle_connections_;
};

}  // namespace pga::cli::serve
