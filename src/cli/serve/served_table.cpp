#include "cli/serve/served_table.h"

#include <ranges>

#include "cli/serve/endpoint.h"
#include "common/text.h"
#include "spec/image_formats.h"

namespace pga::cli::serve {
namespace {

Column require_image_column(const ImageTable& table) {
  if (table.image) return *table.image;
  throw Error(sqlstate::kUndefinedColumn, "table " + table.name + " has no image column",
              R"(The page needs a single bytea column, or one that is watched or named "image".)");
}

void check_has_key(const ImageTable& table) {
  if (!table.key.empty()) return;
  throw Error(sqlstate::kUndefinedColumn, "table " + table.name + " has no key",
              "The page needs a primary key, or a unique constraint on NOT NULL columns.");
}

// $1 is the table and $2 its model. `trains` is the name for a retrained model: the active model's
// name or, if that is the built-in model, `default`. It is the table's name if `default` exists,
// since that was trained on other images.
constexpr const char* kMetadataQuery = R"(
  WITH versions AS (
    SELECT *, CASE model WHEN 'imagenet' THEN model ELSE model || '@' || version END AS full_name
    FROM annotate.models
  ), active AS (
    SELECT * FROM versions
    WHERE full_name = $2 OR (model = $2 AND is_current) OR (model = 'imagenet' AND $2 = 'default')
    ORDER BY model = 'imagenet' LIMIT 1)
  SELECT c.oid::regclass AS table, current_user AS role, is_owner, active.full_name AS model,
    active.backbone,
    CASE WHEN active.model <> 'imagenet' THEN active.model
         WHEN EXISTS (SELECT FROM versions WHERE model = 'default') THEN c.relname::text
         ELSE 'default' END AS trains,
    format_type(labels.atttypid, labels.atttypmod) AS labels_type,
    coalesce(has_column_privilege(c.oid, labels.attnum, 'UPDATE'), is_owner) AS may_teach
  FROM active, pg_class c
  LEFT JOIN pg_attribute labels ON labels.attrelid = c.oid AND labels.attname = 'labels',
  pg_has_role(c.relowner, 'USAGE') AS is_owner
  WHERE c.oid = $1::regclass)";

Json query_metadata(Database& database, const ImageTable& table, const std::string& default_model) {
  const std::string model = get_watch_model(database, table).value_or(default_model);
  const Json rows = database.query_rows(kMetadataQuery, {table.name, model});
  if (rows.empty()) {
    throw Error(sqlstate::kUndefinedObject,
                "model " + quote_name(model) + " does not exist, or is not granted to you",
                "annotate.models lists the models that you may use.");
  }
  const auto image_extensions = get_image_formats() |
                                std::views::transform(&ImageFormat::extensions) | std::views::join |
                                std::ranges::to<std::vector<std::string>>();
  Json metadata = rows.front();
  metadata.update({{"has_tags", table.tags.has_value()},
                   {"has_labels", table.labels.has_value()},
                   {"is_watched", table.is_watched},
                   {"most_upload_bytes", kMaxUploadBytes},
                   {"image_extensions", image_extensions}});
  return metadata;
}

// Returns SQL for a row's key as text, which is an array literal for a composite key.
std::string make_key_expression(const std::vector<Column>& key) {
  const std::string elements = join_text(key, ", ", [](const Column& column) {
    return "annotate.key_text(t." + column.quoted_name + ")";
  });
  return key.size() == 1 ? elements : "ARRAY[" + elements + "]::text";
}

// Returns SQL that compares the key with `key_text`, an expression for a value of
// make_key_expression(). It casts the text, not the columns, so that the key's index applies.
std::string make_key_condition(const std::vector<Column>& key, std::string_view key_text) {
  int subscript = 0;
  return join_text(key, " AND ", [&](const Column& column) {
    const std::string value = key.size() == 1
                                  ? format_text("{}::text", key_text)
                                  : format_text("({}::text::text[])[{}]", key_text, ++subscript);
    return format_text("t.{} = {}::{}", column.quoted_name, value, column.type);
  });
}

// A composite candidate.key is a record literal, which SQL cannot split into its fields.
std::string make_candidate_condition(const std::vector<Column>& key) {
  if (key.size() == 1) return make_key_condition(key, "candidate.key");
  return "(" +
         join_text(key, ", ", [](const Column& column) { return "t." + column.quoted_name; }) +
         ")::text = candidate.key";
}

}  // namespace

ServedTable::ServedTable(Database& database, const std::string& table_name,
                         const std::string& default_model)
    : definition_(find_image_table(database, table_name)),
      image_column_(require_image_column(definition_)),
      metadata_(query_metadata(database, definition_, default_model)) {
  check_has_key(definition_);
  const auto format_column = [](const std::optional<Column>& column, const char* type) {
    return column ? "t." + column->quoted_name : std::string("NULL::") + type;
  };
  const std::string tags = format_column(definition_.tags, "labelvec");
  const std::string labels = format_column(definition_.labels, "labelvec");
  const std::vector<Column>& key = definition_.key;
  placeholders_ = {
      {"table", definition_.name + " AS t"},
      {"source", database.get_connection().quote(definition_.name) + "::regclass"},
      {"image", "t." + image_column_.quoted_name},
      {"path", format_column(definition_.path, "text")},
      {"tags", tags},
      {"labels", labels},
      {"merged_labels", definition_.labels ? format_text("({} || {})", tags, labels) : tags},
      {"key_columns", join_text(key, ", ", std::mem_fn(&Column::quoted_name))},
      {"matches_key", make_key_condition(key, "$1")},
      {"matches_candidate", make_candidate_condition(key)},
      {"matches_failure", make_key_condition(key, "failure.key")}};
  placeholders_["select_list"] =
      make_key_expression(key) + expand_sql(R"( AS key, {path}::text AS name,
      octet_length({image}) AS bytes, {tags} AS tags, {labels} AS labels)");
}

const Column& ServedTable::get_tags_column() const {
  if (definition_.tags) return *definition_.tags;
  throw Error(sqlstate::kNotInPrerequisiteState,
              "table " + definition_.name + " has no tags column", "Start tagging first.");
}

void ServedTable::set_watch_model(Database& database, const std::string& model) const {
  database.query(expand_sql(R"(
    SELECT annotate.watch(w.source, w.image_column, w.tags_column, m.model, w.mode,
                          w.options || '{"existing": "replace"}')
    FROM annotate.watches() w, annotate.models m
    WHERE w.source = {source} AND w.tags_column = $1 AND m.model = $2 AND m.is_current
      AND w.model NOT IN (m.model, m.model || '@' || m.version))"),
                 {get_tags_column().name, model});
}

// A single pass, so that a column name that looks like a placeholder is not expanded.
std::string ServedTable::expand_sql(std::string_view sql) const {
  std::string expanded;
  for (size_t open = 0; (open = sql.find('{')) != std::string_view::npos;) {
    const size_t close = sql.find('}', open);
    const auto entry = placeholders_.find(sql.substr(open + 1, close - open - 1));
    const bool is_placeholder = entry != placeholders_.end();
    expanded.append(sql.substr(0, open)).append(is_placeholder ? entry->second : "{");
    sql.remove_prefix((is_placeholder ? close : open) + 1);
  }
  return expanded.append(sql);
}

}  // namespace pga::cli::serve
