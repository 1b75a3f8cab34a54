// Drains a database's queue with an engine on this machine, and reconnects after losing the server.

#include <csignal>
#include <iostream>
#include <thread>

#include "cli/command.h"
#include "cli/database.h"
#include "cli/local_engine.h"
#include "cli/terminal.h"
#include "worker/worker.h"

namespace pga::cli {
namespace {

constexpr pqxx::oid kByteaType = 17;

volatile std::sig_atomic_t is_stop_requested = 0;

void print_log_line(const std::string& message) {
  std::cerr << escape_for_terminal(message) << '\n';
}

class RemoteDatabase : public worker::Database {
 public:
  explicit RemoteDatabase(const std::string& dsn) : database_(dsn) {
    pqxx::nontransaction(database_.get_connection()).exec("SELECT annotate.active_watches()");
  }

  void run_transaction(const std::function<void()>& body) override {
    try {
      pqxx::work work(database_.get_connection());
      // The timeout releases the claimed rows if this machine stops responding.
      work.exec(
          "SET LOCAL TRANSACTION ISOLATION LEVEL READ COMMITTED, READ WRITE;"
          "SET LOCAL bytea_output = hex;"
          "SET LOCAL idle_in_transaction_session_timeout = '5min'");
      work_ = &work;
      body();
      work.commit();
    } catch (const pqxx::sql_error& error) {
      if (!database_.get_connection().is_open()) throw;
      throw parse_server_error(error);
    }
  }

  worker::Rows execute_query(const std::string& sql,
                             const std::vector<std::string>& parameters) override {
    pqxx::params values;
    values.append_multi(parameters);
    worker::Rows rows;
    for (const auto& row : work_->exec(sql, values)) {
      auto& cells = rows.emplace_back();
      for (const auto& field : row) {
        if (field.is_null() || field.type() != kByteaType) {
          cells.emplace_back(field.view());
        } else {
          const auto bytes = field.as<pqxx::bytes>();
          cells.emplace_back(reinterpret_cast<const char*>(bytes.data()), bytes.size());
        }
      }
    }
    return rows;
  }

  size_t get_bytea_size(const std::string& cell) override { return cell.size(); }
  void copy_bytea(const std::string& cell, std::span<char> buffer) override {
    std::ranges::copy(cell, buffer.begin());
  }

 private:
  cli::Database database_;
  pqxx::work* work_ = nullptr;
};

void drain_queue(RemoteDatabase& database, LocalEngine& engine, bool until_drained) {
  worker::Worker worker(database, [&] { return engine.connect(); }, print_log_line);
  while (is_stop_requested == 0) {
    const worker::State state = worker.run_round();
    if (state == worker::State::kIdle && until_drained) return;
    if (state != worker::State::kBusy) {
      std::this_thread::sleep_for(std::chrono::milliseconds(worker::kPollMilliseconds));
    }
  }
}

void run_remote_worker(const std::string& dsn, const ipc::EngineSettings& settings,
                       bool until_drained) {
  for (const int signal_number : {SIGINT, SIGTERM})
    std::signal(signal_number, [](int) { is_stop_requested = 1; });
  // A failure of the first connection is an error. Later ones are retried indefinitely.
  std::optional<RemoteDatabase> database(dsn);
  LocalEngine engine(settings);
  while (is_stop_requested == 0) {
    try {
      if (!database) database.emplace(dsn);
      return drain_queue(*database, engine, until_drained);
    } catch (const pqxx::failure& error) {
      if (database) {
        print_note(std::string("lost the database, and will reconnect\n") + error.what());
      }
      database.reset();
      std::this_thread::sleep_for(std::chrono::seconds(1));
    }
  }
}

}  // namespace

CommandHandler register_worker_command(CLI::App& command) {
  struct Options {
    std::optional<std::string> dsn;
    ipc::EngineSettings engine{.device = "auto", .precision = "auto"};
    bool until_drained = false;
  };
  const auto options = std::make_shared<Options>();
  ipc::EngineSettings& engine = options->engine;
  command.add_option("database", options->dsn,
                     "A connection string, for a role that owns the tables");
  command.add_option("--threads", engine.threads, "0: one for each core")
      ->check(CLI::Range(0, 1024));
  command.add_option("--device", engine.device, "auto, cpu, cuda or cuda:N")
      ->check([](const std::string& name) {
        return ipc::EngineSettings::is_valid_device(name) ? "" : "use auto, cpu, cuda or cuda:N";
      });
  command.add_option("--precision", engine.precision)->check(CLI::IsMember({"auto", "float32"}));
  command.add_flag("--until-drained", options->until_drained, "Exits when no work is left");
  add_examples(command, {"'host=db dbname=shop user=shop_owner' --until-drained"});
  return [options](const CommonOptions& common) {
    run_remote_worker(options->dsn.value_or(common.dsn), options->engine, options->until_drained);
    return ExitCode::kSuccess;
  };
}

}  // namespace pga::cli
