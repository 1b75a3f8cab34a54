#include "extension/watch/watched_table.h"

#include <map>

#include "extension/catalog/catalog_call.h"
#include "extension/pg/datum.h"
#include "extension/pg/session_state.h"

extern "C" {
#include <utils/array.h>
#include <utils/inval.h>
#include <utils/syscache.h>
}

namespace pga::pg {
namespace {

// By relation and tag. Every relevant change to a watch replaces its triggers, which invalidates
// the relation.
std::map<std::pair<Oid, std::string>, WatchedTable> watched_tables;

void invalidate_relation(Datum, Oid relation) {
  std::erase_if(watched_tables, [&](const auto& entry) {
    return relation == InvalidOid || entry.first.first == relation;
  });
}

// Catalogs from before 0.4.0 lack find_watch_id, and there the tag is the id. Those from before
// 0.3.0 also lack words_number.
std::optional<WatchedTable> load_watched_table(const std::string& tag, Oid relation) {
  const auto call_for_relation = [&](const char* function, const std::string& argument) {
    return call_catalog(function, {make_text_datum(argument), ObjectIdGetDatum(relation)});
  };
  std::string watch_id = tag;
  const bool is_current_catalog = has_catalog_function("find_watch_id");
  if (is_current_catalog) {
    const OptionalDatum id = call_for_relation("find_watch_id", tag);
    if (!id) return std::nullopt;
    watch_id = get_utf8_text(*id);
  }
  const OptionalDatum settings = call_for_relation("trigger_facts", watch_id);
  if (!settings) return std::nullopt;
  ArrayType* array = call([&] { return DatumGetArrayTypeP(*settings); });
  const auto* values = reinterpret_cast<const int32*>(ARR_DATA_PTR(array));
  WatchedTable table{.watch_id = watch_id,
                     .is_sync = values[0] != 0,
                     .stores_features = values[1] != 0,
                     .top_k = values[2],
                     .image_column = values[3],
                     .tags_column = values[4],
                     .key_columns = {values + 5, values + ARR_DIMS(array)[0]},
                     .detects_stale_tags = is_current_catalog};
  if (!has_catalog_function("words_number")) return table;
  if (const OptionalDatum words_column = call_for_relation("words_number", watch_id)) {
    table.words_column = DatumGetInt32(*words_column);
  }
  return table;
}

}  // namespace

std::optional<WatchedTable> find_watched_table(const std::string& tag, Oid relation) {
  [[maybe_unused]] static const bool is_registered = call([] {
    CacheRegisterRelcacheCallback(invalidate_relation, 0);
    // An index that becomes valid can change the key of a partition that is not invalidated.
    CacheRegisterSyscacheCallback(
        INDEXRELID, [](Datum, int, uint32) { watched_tables.clear(); }, 0);
    return true;
  });
  const auto cached = watched_tables.find({relation, tag});
  if (cached != watched_tables.end()) return cached->second;

  // A watch also applies to transactions whose snapshots are older than it.
  std::optional<WatchedTable> table;
  run_with_latest_snapshot([&] { table = load_watched_table(tag, relation); });
  if (table) watched_tables[{relation, tag}] = *table;
  return table;
}

}  // namespace pga::pg
