// Endpoints of the Teach view: human labels, active learning and retraining.

#include "cli/serve/app_state.h"
#include "cli/serve/endpoint.h"
#include "common/text.h"

namespace pga::cli::serve {
namespace {

constexpr int kMaxCandidateRows = 24;

// Also creates the expression index that a search of {merged_labels} uses.
std::string add_labels_column(const RequestContext& context) {
  const auto table = context.app.reload_table(context.database);
  const ImageTable& definition = table->get_definition();
  if (definition.labels) return kJsonNull;
  const std::string& tags = table->get_tags_column().quoted_name;
  context.database.run_transaction([&] {
    context.database.query(format_text("ALTER TABLE {} ADD labels labelvec", definition.name));
    context.database.query(
        format_text("CREATE INDEX ON {} USING gist (({} || labels))", definition.name, tags));
  });
  return kJsonNull;
}

// Sets the score of one label, or removes the label if `score` is absent. Removing the last label
// sets the column to NULL, since an empty vector means that no label applies.
std::string set_label(const RequestContext& context) {
  return context.query_json(
      R"(
    UPDATE {table} SET labels = CASE WHEN $3::real IS NOT NULL
      THEN {labels} || json_build_object($2::text, $3::real)::labelvec
      ELSE (SELECT json_object_agg(label, score)::labelvec FROM unnest({labels})
            WHERE annotate.score(ARRAY[$2::text]::labelvec, label) = 0) END
    WHERE {matches_key} RETURNING to_json({labels}))",
      {context.get_parameter("key"), context.get_parameter("label"),
       context.find_parameter("score")});
}

// Groups by labelvec, whose equality ignores case and Unicode normal form.
std::string count_labels(const RequestContext& context) {
  return context.query_json(R"(
    SELECT json_build_object(
      'pictures', (SELECT count({labels}) FROM {table}),
      'labels', coalesce(json_agg(merged.* ORDER BY confirmed DESC, label), '[]'))
    FROM (
      SELECT min(label) AS label, sum(confirmed) AS confirmed, sum(rejected) AS rejected FROM (
        SELECT entry.label, count(*) FILTER (WHERE entry.score > 0) AS confirmed,
          count(*) FILTER (WHERE entry.score = 0) AS rejected
        FROM {table}, unnest({labels}) AS entry WHERE {labels} IS NOT NULL GROUP BY 1) AS spellings
      GROUP BY ARRAY[label]::labelvec) AS merged)");
}

// Returns the option key_column of annotate.suggest() and annotate.suspects(), which detect a
// primary key but not a unique column.
std::optional<std::string> get_single_key_column(const ServedTable& table) {
  const std::vector<Column>& key = table.get_definition().key;
  return key.size() == 1 ? std::optional(key.front().name) : std::nullopt;
}

std::string list_suggestions(const RequestContext& context) {
  const ServedTable& table = context.table;
  return context.query_json(
      R"(
    SELECT coalesce(json_agg(r.*), '[]') FROM (
      SELECT {select_list}
      FROM annotate.suggest({source}, $1, $2, $3, 'labels',
                            jsonb_build_object('key_column', $4::text)) WITH ORDINALITY AS candidate
      JOIN {table} ON {matches_candidate} ORDER BY candidate.ordinality) AS r)",
      {kMaxCandidateRows, table.get_model(), table.get_image_column().name,
       get_single_key_column(table)});
}

std::string list_suspects(const RequestContext& context) {
  const ServedTable& table = context.table;
  return context.query_json(
      R"(
    SELECT coalesce(json_agg(r.*), '[]') FROM (
      SELECT {select_list}, candidate.doubts FROM (
        SELECT key, max(score) AS score,
          json_agg(json_build_object('label', label, 'problem', problem)
                   ORDER BY score DESC) AS doubts
        FROM annotate.suspects({source}, $2, 'labels', $3,
                               jsonb_build_object('absent', 'unknown', 'key_column', $4::text))
        WHERE score >= 0.5 GROUP BY key ORDER BY 2 DESC LIMIT $1) AS candidate
      JOIN {table} ON {matches_candidate} ORDER BY candidate.score DESC) AS r)",
      {kMaxCandidateRows, table.get_image_column().name, table.get_backbone(),
       get_single_key_column(table)});
}

std::string start_training(const RequestContext& context) {
  auto table = context.app.reload_table(context.database);
  context.app.training_job.start(context.app.connection_pool.open_connection(), std::move(table));
  return kJsonNull;
}

std::string cancel_training(const RequestContext& context) {
  context.app.training_job.cancel();
  return kJsonNull;
}

std::string get_training_status(const RequestContext& context) {
  return context.app.training_job.get_status(context.database).dump();
}

}  // namespace

std::vector<Endpoint> get_labeling_endpoints() {
  return {{Endpoint::kWrite, "add-labels-column", add_labels_column},
          {Endpoint::kWrite, "set-label", set_label},
          {Endpoint::kRead, "label-counts", count_labels},
          {Endpoint::kRead, "suggestions", list_suggestions},
          {Endpoint::kRead, "suspects", list_suspects},
          {Endpoint::kWrite, "start-training", start_training},
          {Endpoint::kWrite, "cancel-training", cancel_training},
          {Endpoint::kRead, "training-status", get_training_status}};
}

}  // namespace pga::cli::serve
