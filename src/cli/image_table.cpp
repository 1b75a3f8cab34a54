#include "cli/image_table.h"

#include <algorithm>

#include "common/text.h"

namespace pga::cli {
namespace {

// annotate.watches() lists only the role's own tables, but any role can see the trigger whose
// UPDATE OF list holds a watch's image and tags columns.
constexpr std::string_view kWatchTriggersQuery = R"(
  SELECT tgrelid AS source, tgattr[0] AS image, tgattr[1] AS tags FROM pg_catalog.pg_trigger
  WHERE tgfoid = 'annotate.watch_trigger'::regproc AND tgattr[1] IS NOT NULL)";

std::string find_only_watched_table(Database& database) {
  std::vector<std::string> names;
  for (const auto& row : database.query(format_text(
           R"(SELECT DISTINCT source::regclass::text FROM ({}) AS watch
              WHERE has_any_column_privilege(source, 'SELECT') ORDER BY 1)",
           kWatchTriggersQuery))) {
    names.push_back(row[0].as<std::string>());
  }
  if (names.size() == 1) return names.front();
  if (names.empty()) {
    throw Error(sqlstate::kUndefinedTable, "no table that you can read is watched",
                "Select a table with --table, or create one with: pg_annotate import DIR --table "
                "photos --watch");
  }
  throw Error(sqlstate::kInvalidParameterValue,
              "several tables are watched: " + join_text(names, ", ", std::identity()),
              "Select one with --table.");
}

}  // namespace

ImageTable find_image_table(Database& database, const std::string& name) {
  const std::string labelvec_type = database.get_extension_schema() + ".labelvec";
  ImageTable table{
      .name = name.empty()
                  ? find_only_watched_table(database)
                  : database.query("SELECT $1::regclass", {name}).one_field().as<std::string>()};
  // `key` must select the constraint that a watch uses, since annotate.failures reports rows by it.
  // It repeats the extension's rule because that is in a schema that most roles cannot use.
  const std::string columns_query = format_text(
      R"(WITH watch AS (
           SELECT w.* FROM ({}) AS w JOIN pg_attribute ON (attrelid, attnum) = (source, tags)
           WHERE source = $1::regclass ORDER BY attname <> 'tags', attnum LIMIT 1
         ), columns AS (
           SELECT a.*, t.typoutput FROM pg_attribute a JOIN pg_type t ON t.oid = atttypid
           WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped
         ), images AS (SELECT * FROM columns WHERE typoutput = 'byteaout'::regproc
         ), vectors AS (
           SELECT * FROM columns
           WHERE typoutput = (SELECT typoutput FROM pg_type WHERE oid = $2::regtype)
         ), key AS (
           SELECT conkey FROM pg_constraint JOIN pg_index ON indexrelid = conindid
           WHERE conrelid = $1::regclass AND contype IN ('p', 'u') AND indisvalid
             AND conkey <@ ARRAY(SELECT attnum FROM columns WHERE attnotnull)
           ORDER BY indisexclusion, contype, pg_constraint.oid LIMIT 1)
         SELECT attname, quote_ident(attname), format_type(atttypid, atttypmod),
           CASE WHEN attnum = coalesce((SELECT image FROM watch),
                                       (SELECT attnum FROM images WHERE attname = 'image'),
                                       (SELECT min(attnum) FROM images HAVING count(*) = 1))
                THEN 'image'
                WHEN attnum = coalesce((SELECT tags FROM watch),
                                       (SELECT attnum FROM vectors WHERE attname = 'tags'))
                THEN 'tags'
                WHEN attnum = (SELECT attnum FROM vectors WHERE attname = 'labels') THEN 'labels'
                WHEN attname = 'path' THEN 'path' ELSE '' END,
           coalesce(attnum = ANY (conkey), attname = 'id'), EXISTS (SELECT FROM watch)
         FROM columns LEFT JOIN key ON true ORDER BY array_position(conkey, attnum))",
      kWatchTriggersQuery);
  for (const auto& row : database.query(columns_query, {table.name, labelvec_type})) {
    const auto [column_name, quoted_name, type, kind, is_key, is_watched] =
        row.as<std::string, std::string, std::string, std::string, bool, bool>();
    const Column column{column_name, quoted_name, type};
    if (is_key) table.key.push_back(column);
    if (kind == "image") table.image = column;
    if (kind == "path") table.path = column;
    if (kind == "labels") table.labels = column;
    if (kind == "tags") table.tags = column;
    table.is_watched = is_watched;
  }
  return table;
}

void check_has_labels_or_tags(const ImageTable& table) {
  if (table.labels || table.tags) return;
  throw Error(sqlstate::kUndefinedColumn, "table " + table.name + " has no tags or labels column",
              "Tag it with pg_annotate import --watch, or with annotate.make_searchable().");
}

std::string format_identifying_columns(const ImageTable& table) {
  std::vector<Column> columns = table.key;
  if (table.path && !std::ranges::contains(columns, table.path->name, &Column::name)) {
    columns.push_back(*table.path);
  }
  if (columns.empty()) {
    throw Error(sqlstate::kUndefinedColumn, "table " + table.name + " has no key",
                R"(Add a primary key, or a column "id" or "path".)");
  }
  return join_text(columns, ", ", std::mem_fn(&Column::quoted_name));
}

std::optional<std::string> get_watch_model(Database& database, const ImageTable& table) {
  if (!table.tags) return std::nullopt;
  return database
      .query(R"(SELECT min(model) FROM annotate.watches()
                WHERE source = $1::regclass AND tags_column = $2)",
             {table.name, table.tags->name})
      .one_field()
      .get<std::string>();
}

}  // namespace pga::cli
