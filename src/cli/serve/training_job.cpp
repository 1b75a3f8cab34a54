#include "cli/serve/training_job.h"

#include "cli/terminal.h"

namespace pga::cli::serve {
namespace {

Json train_and_deploy(Database& database, const ServedTable& table, std::atomic<int>& backend_pid) {
  const auto warnings = std::make_shared<Json>(Json::array());
  database.set_local("client_min_messages", "warning");
  database.set_notice_handler([warnings](const Error& warning) {
    warnings->push_back(escape_invalid_utf8(format_error(warning)));
  });
  const std::string model_name = table.get_training_model_name();
  const std::string sql = table.expand_sql(R"(
    SELECT * FROM train_wrsvm({source}, $1, 'labels', $2, $3, '{"absent": "unknown"}'))");
  Json model;
  database.run_transaction([&] {
    backend_pid = database.get_backend_pid();
    model =
        database.query_rows(sql, {table.get_image_column().name, model_name, table.get_backbone()})
            .at(0);
    backend_pid = 0;
  });
  table.set_watch_model(database, model_name);
  return {{"model", model}, {"warnings", *warnings}};
}

// Converts an exception to {stopped} or {error}.
Json run_training(Database& database, const ServedTable& table, std::atomic<int>& backend_pid) {
  try {
    return train_and_deploy(database, table, backend_pid);
  } catch (const std::exception& error) {
    const auto* sql_error = dynamic_cast<const Error*>(&error);
    if (sql_error != nullptr && sql_error->sqlstate() == sqlstate::kQueryCanceled) {
      return {{"stopped", error.what()}};
    }
    return {{"error", escape_invalid_utf8(format_error(error))}};
  }
}

}  // namespace

void TrainingJob::start(std::unique_ptr<Database> database,
                        std::shared_ptr<const ServedTable> table) {
  const std::lock_guard lock(mutex_);
  if (database_) throw Error(sqlstate::kNotInPrerequisiteState, "a training is already running");
  database_ = std::move(database);
  backend_pid_ = 0;
  thread_ = std::jthread([this, table = std::move(table)] {
    Json result = run_training(*database_, *table, backend_pid_);
    const std::lock_guard result_lock(mutex_);
    last_result_ = std::move(result);
    database_.reset();
  });
}

void TrainingJob::cancel() {
  const std::lock_guard lock(mutex_);
  if (database_) database_->cancel();
}

Json TrainingJob::get_status(Database& monitor) {
  std::unique_lock lock(mutex_);
  if (!database_) return last_result_;
  const int pid = backend_pid_;
  lock.unlock();
  const Json tasks = monitor.query_rows(
      R"(SELECT phase, done, waiting, extract(epoch FROM time_left) AS seconds_left
         FROM annotate.progress WHERE pid = $1 AND task <> 'watch')",
      {pid});
  return {{"is_running", true}, {"task", tasks.empty() ? Json() : tasks.front()}};
}

}  // namespace pga::cli::serve
