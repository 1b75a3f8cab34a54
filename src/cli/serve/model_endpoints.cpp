// Endpoints for model versions, and for the queue of the table's watch.

#include "cli/serve/endpoint.h"
#include "cli/serve/served_table.h"

namespace pga::cli::serve {
namespace {

constexpr int kMaxListedFailures = 50;

std::string list_models(const RequestContext& context) {
  return context.query_json(R"(
    SELECT json_agg(m.* ORDER BY created DESC NULLS LAST) FROM (
      SELECT model, version, is_current, method, backbone, images, labels, f1, created
      FROM annotate.models) AS m)");
}

std::string get_held_out_metrics(const RequestContext& context) {
  return context.query_json(
      "SELECT summary -> 'held_out' FROM annotate.models WHERE model = $1 AND version = $2",
      {context.get_parameter("model"), context.get_parameter("version")});
}

// Makes the version current, and switches the table's watch to it.
std::string use_model(const RequestContext& context) {
  const std::string model = context.get_parameter("model");
  const std::string version = context.get_parameter("version");
  const pqxx::result result = context.query(
      "SELECT is_current FROM annotate.models WHERE model = $1 AND version = $2", {model, version});
  const bool is_current = get_first_field(result).as<bool>();
  context.database.run_transaction([&] {
    if (!is_current) context.query("SELECT annotate.rollback_model($1, $2)", {model, version});
    context.table.set_watch_model(context.database, model);
  });
  return kJsonNull;
}

// Returns null if the role does not own the table.
std::string get_queue_status(const RequestContext& context) {
  return context.query_json(
      R"(
    SELECT (SELECT to_json(w.*) FROM (
      SELECT phase, done, waiting, failed, error, extract(epoch FROM time_left) AS seconds_left
      FROM annotate.progress
      WHERE task = 'watch' AND source = {source} AND tags_column = $1) AS w))",
      {context.table.get_tags_column().name});
}

std::string list_failures(const RequestContext& context) {
  return context.query_json(
      R"(
    SELECT coalesce(json_agg(json_build_object(
      'key', failure.key, 'cause', failure.cause,
      'name', (SELECT {path}::text FROM {table} WHERE {matches_failure}))), '[]')
    FROM (SELECT key, cause FROM annotate.failures WHERE source = {source} AND tags_column = $1
          ORDER BY failed_at DESC LIMIT $2) AS failure)",
      {context.table.get_tags_column().name, kMaxListedFailures});
}

std::string retry_failures(const RequestContext& context) {
  return context.query_json("SELECT annotate.retry({source})");
}

std::string set_paused(const RequestContext& context) {
  const bool is_paused = pqxx::from_string<bool>(context.get_parameter("paused"));
  context.query(is_paused ? "SELECT annotate.pause({source})" : "SELECT annotate.resume({source})");
  return kJsonNull;
}

}  // namespace

std::vector<Endpoint> get_model_endpoints() {
  return {{Endpoint::kRead, "models", list_models},
          {Endpoint::kRead, "held-out", get_held_out_metrics},
          {Endpoint::kWrite, "use-model", use_model},
          {Endpoint::kRead, "queue", get_queue_status},
          {Endpoint::kRead, "failures", list_failures},
          {Endpoint::kWrite, "retry", retry_failures},
          {Endpoint::kWrite, "pause", set_paused}};
}

}  // namespace pga::cli::serve
