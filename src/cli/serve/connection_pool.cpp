#include "cli/serve/connection_pool.h"

#include <poll.h>

namespace pga::cli::serve {
namespace {

// An idle connection becomes readable only when the server is closing it.
bool is_idle_and_open(Database& database) {
  PGconn* connection = database.get_raw_connection();
  pollfd socket{PQsocket(connection), POLLIN, 0};
  return PQtransactionStatus(connection) == PQTRANS_IDLE && poll(&socket, 1, 0) == 0;
}

}  // namespace

std::unique_ptr<Database> ConnectionPool::open_connection() const {
  auto database = std::make_unique<Database>(dsn_);
  const pqxx::result search_path = database->query(
      "SELECT concat_ws(', ', nullif(current_setting('search_path'), ''), $1::text)",
      {database->get_extension_schema()});
  database->set_local("search_path", search_path.one_field().as<std::string>());
  database->set_local("jit", "off");  // Compilation exceeds the latency budget of a search.
  database->set_local("client_min_messages", "error");
  // Makes the server cancel a running query when this process exits.
  database->set_local("client_connection_check_interval", "1s");
  return database;
}

std::unique_ptr<Database> ConnectionPool::pop_idle_connection() {
  const std::lock_guard lock(mutex_);
  std::erase_if(idle_connections_,
                [](const auto& database) { return !is_idle_and_open(*database); });
  if (idle_connections_.empty()) return nullptr;
  std::unique_ptr<Database> database = std::move(idle_connections_.back());
  idle_connections_.pop_back();
  return database;
}

ConnectionPool::Lease ConnectionPool::acquire_connection(bool is_reusable) {
  const auto release_connection = [this, is_reusable](Database* database) {
    std::unique_ptr<Database> owner(database);
    const std::lock_guard lock(mutex_);
    // A connection that is still in a transaction is closed, which releases its locks.
    if (is_reusable && is_idle_and_open(*owner)) idle_connections_.push_back(std::move(owner));
    free_slots_.release();
  };
  free_slots_.acquire();
  try {
    std::unique_ptr<Database> database = pop_idle_connection();
    return {(database ? std::move(database) : open_connection()).release(), release_connection};
  } catch (...) {
    free_slots_.release();
    throw;
  }
}

}  // namespace pga::cli::serve
