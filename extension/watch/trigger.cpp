// The trigger functions: one for all triggers of a watch, and one for the catalog's own tables.

#include <algorithm>

#include "extension/catalog/catalog_call.h"
#include "extension/engine/client.h"
#include "extension/functions/annotate_image.h"
#include "extension/functions/words.h"
#include "extension/labelvec/labelvec.h"
#include "extension/pg/datum.h"
#include "extension/pg/session_state.h"
#include "extension/pg/sha256.h"
#include "extension/watch/queue.h"
#include "extension/watch/watched_table.h"

extern "C" {
#include <access/htup_details.h>
#include <access/sysattr.h>
#include <catalog/pg_type.h>
#include <commands/trigger.h>
#include <replication/logicalworker.h>
#include <utils/array.h>
#include <utils/datum.h>
#include <utils/fmgrprotos.h>
#include <utils/rel.h>
}

namespace pga::pg {
namespace {

// One call of a watch's row trigger.
class RowTrigger {
 public:
  RowTrigger(const TriggerData& event, WatchedTable table)
      : event_(event),
        table_(std::move(table)),
        descriptor_(RelationGetDescr(event.tg_relation)),
        old_row_(TRIGGER_FIRED_BY_INSERT(event.tg_event) ? nullptr : event.tg_trigtuple),
        new_row_(TRIGGER_FIRED_BY_INSERT(event.tg_event) ? event.tg_trigtuple : event.tg_newtuple) {
  }

  // Clears the tags if the image or the words have changed, and computes them in sync mode.
  HeapTuple run_before() const {
    if (new_row_ == nullptr) return old_row_;
    // A row that moves to another partition gets no AFTER UPDATE trigger.
    if (event_.tg_relation->rd_rel->relispartition && has_key_changed()) enqueue(new_row_, false);
    const OptionalDatum image = get_image(new_row_);
    const bool has_tags = get_tags(new_row_).has_value();
    if (has_input_changed()) {
      record_superseded_tags();
    } else if (writes_superseded_tags()) {
      return replace_tags(get_tags(old_row_));
    }
    const bool has_stale_tags = has_tags && has_input_changed();
    const bool should_label =
        table_.is_sync && image && (has_stale_tags || (!has_tags && needs_tags()));
    if (!has_stale_tags && !should_label) return new_row_;
    return replace_tags(should_label ? label_as_owner(*image) : OptionalDatum());
  }

  // Queues the row if it needs work. Sees it as it was stored, after all BEFORE triggers.
  void run_after() const {
    const bool is_key_changed = has_key_changed();
    const bool is_input_changed = has_input_changed();
    // The old key may have a failure or stored features. The worker deletes those of a key that no
    // longer has that image.
    const bool may_have_records = old_row_ != nullptr && get_image(old_row_) &&
                                  (table_.stores_features || !get_tags(old_row_));
    if (may_have_records && (new_row_ == nullptr || is_key_changed)) enqueue(old_row_, false);
    if (new_row_ == nullptr) return;

    const bool has_image = get_image(new_row_).has_value();
    const bool has_tags = get_tags(new_row_).has_value();
    const bool needs_features = (old_row_ == nullptr || is_input_changed) && table_.stores_features;
    // Only a trigger that runs after ours can leave tags on a changed image.
    const bool has_stale_tags =
        is_input_changed && has_tags && !(table_.is_sync && has_changed(table_.tags_column));
    if ((has_image && (has_tags ? has_stale_tags || needs_features : needs_tags())) ||
        (has_image && is_key_changed) || (is_input_changed && may_have_records)) {
      enqueue(new_row_, has_stale_tags);
    }
  }

 private:
  HeapTuple replace_tags(OptionalDatum tags) const {
    int column = table_.tags_column;
    Datum datum = tags.value_or(0);
    bool is_null = !tags;
    return call([&] {
      return heap_modify_tuple_by_cols(new_row_, descriptor_, 1, &column, &datum, &is_null);
    });
  }

  // An ORM writes back every column that it has loaded. After it has changed the image, its next
  // save would restore the tags of the previous image. This digest identifies such tags.
  Datum hash_key_and_tags(Datum tags) const {
    std::string input;
    for (const Datum part : get_key(new_row_)) input.append(get_bytes(part)).push_back('\0');
    return make_bytea_datum(compute_server_sha256(input.append(get_bytes(tags))));
  }

  void record_superseded_tags() const {
    for (const OptionalDatum& tags :
         {get_tags(old_row_),
          has_changed(table_.tags_column) ? get_tags(new_row_) : OptionalDatum()}) {
      if (!tags || !table_.detects_stale_tags) continue;
      call_catalog("record_superseded_tags", {get_watch_id(), hash_key_and_tags(*tags)});
    }
  }

  // A statement that assigns the tags without the image or the words is deliberate, not stale.
  bool writes_superseded_tags() const {
    const auto is_assigned = [&](int column) {
      return bms_is_member(column - FirstLowInvalidHeapAttributeNumber, event_.tg_updatedcols);
    };
    const OptionalDatum tags = get_tags(new_row_);
    if (!tags || !table_.detects_stale_tags ||
        !(is_assigned(table_.image_column) ||
          (table_.words_column && is_assigned(*table_.words_column))) ||
        !has_changed(table_.tags_column)) {
      return false;
    }
    bool is_superseded = false;
    run_with_latest_snapshot([&] {
      is_superseded = DatumGetBool(
          call_catalog_non_null("are_tags_superseded", {get_watch_id(), hash_key_and_tags(*tags)}));
    });
    return is_superseded;
  }

  OptionalDatum get_value(HeapTuple row, int column) const {
    bool is_null = false;
    const Datum datum = heap_getattr(row, column, descriptor_, &is_null);
    return is_null ? OptionalDatum() : datum;
  }

  OptionalDatum get_image(HeapTuple row) const { return get_value(row, table_.image_column); }
  OptionalDatum get_tags(HeapTuple row) const { return get_value(row, table_.tags_column); }

  // Whether an UPDATE has changed the column's value. An unmodified value is not detoasted.
  bool has_changed(int column) const {
    if (old_row_ == nullptr || new_row_ == nullptr) return false;
    const OptionalDatum old_value = get_value(old_row_, column);
    const OptionalDatum new_value = get_value(new_row_, column);
    if (!old_value || !new_value) return old_value.has_value() != new_value.has_value();
    const auto* attribute = TupleDescAttr(descriptor_, column - 1);
    return !datumIsEqual(*old_value, *new_value, attribute->attbyval, attribute->attlen) &&
           !call([&] {
             return datum_image_eq(*old_value, *new_value, attribute->attbyval, attribute->attlen);
           });
  }

  // The input is the image and the words. Words without an image produce no tags.
  bool has_input_changed() const {
    return has_changed(table_.image_column) ||
           (table_.words_column && has_changed(*table_.words_column) && get_image(new_row_));
  }

  bool has_key_changed() const {
    return std::ranges::any_of(table_.key_columns, [&](int column) { return has_changed(column); });
  }

  // For a row without tags. False after an unrelated UPDATE of a row that is queued or has failed.
  bool needs_tags() const {
    return old_row_ == nullptr || get_tags(old_row_) || has_input_changed();
  }

  std::vector<std::string> get_new_words() const {
    if (!table_.words_column) return {};
    const int column = *table_.words_column;
    const OptionalDatum words = get_value(new_row_, column);
    if (!words) return {};
    return get_text_elements(*words, TupleDescAttr(descriptor_, column - 1)->atttypid);
  }

  Datum get_watch_id() const { return make_text_datum(table_.watch_id); }

  // Empty if the table has no key, or if the statement is about to fail for a NULL in it.
  std::vector<Datum> get_key(HeapTuple row) const {
    std::vector<Datum> parts;
    for (const int column : table_.key_columns) {
      const OptionalDatum part = get_value(row, column);
      if (!part) return {};
      const Oid type = TupleDescAttr(descriptor_, column - 1)->atttypid;
      parts.push_back(call([&] { return format_key_value(type, *part); }));
    }
    return parts;
  }

  // An entry with an empty key causes a scan once the table has a key again.
  void enqueue(HeapTuple row, bool replace) const {
    std::vector<Datum> parts = get_key(row);
    if (parts.empty() && table_.is_sync) return;
    const ArrayType* key = call([&] {
      return construct_array(parts.data(), static_cast<int>(parts.size()), TEXTOID, -1, false,
                             TYPALIGN_INT);
    });
    enqueue_row(get_watch_id(), PointerGetDatum(key), replace);
  }

  // Uses the model with the privileges of the table's owner, not the writer's. Returns nullopt if
  // the model is missing after a restore, and the row is then queued.
  OptionalDatum label_as_owner(Datum image) const {
    // Captures by value: the engine may request the model while a later row collects a prefetched
    // outcome.
    const auto read_catalog = [watch_id = table_.watch_id](const char* function) {
      OptionalDatum result;
      run_with_latest_snapshot(
          [&] { result = call_catalog(function, {make_text_datum(watch_id)}); });
      return result ? std::string(get_bytes(*result)) : std::string();
    };
    const ipc::LabelImage operation{.model_hash = read_catalog("watch_model_hash"),
                                    .top_k = table_.top_k};
    if (operation.model_hash.empty()) return {};
    const ipc::EngineClient engine =
        make_engine_client([=] { return read_catalog("watch_model_bytes"); });
    const ipc::Outcome outcome = label_image(engine, operation, image, get_new_words());
    return make_labelvec_datum(ipc::get_output(outcome).labels);
  }

  const TriggerData& event_;
  WatchedTable table_;
  TupleDesc descriptor_;
  HeapTuple old_row_;  // Null for an INSERT.
  HeapTuple new_row_;  // Null for a DELETE.
};

// Returns null if the function was not called by a trigger.
const TriggerData* find_trigger_data(FunctionCallInfo fcinfo) {
  return CALLED_AS_TRIGGER(fcinfo) ? reinterpret_cast<TriggerData*>(fcinfo->context) : nullptr;
}

// The result with which a row trigger lets the operation proceed unmodified.
Datum get_unmodified_row(const TriggerData& event) {
  return PointerGetDatum(event.tg_newtuple != nullptr ? event.tg_newtuple : event.tg_trigtuple);
}

}  // namespace
}  // namespace pga::pg

using namespace pga;

// The trigger's first argument is the tag in its name.
SQL_FUNCTION(watch_trigger) {
  const TriggerData* event = pg::find_trigger_data(fcinfo);
  if (event == nullptr || event->tg_trigger->tgnargs < 1) {
    throw Error(sqlstate::kFeatureNotSupported, "only annotate.watch() can set up this trigger");
  }
  const char* tag = event->tg_trigger->tgargs[0];
  const Oid relation = RelationGetRelid(event->tg_relation);
  if (TRIGGER_FIRED_BY_TRUNCATE(event->tg_event)) {
    pg::call_catalog("on_truncate", {pg::make_text_datum(tag), ObjectIdGetDatum(relation)});
  }
  if (!TRIGGER_FIRED_FOR_ROW(event->tg_event)) return 0;

  auto table = pg::find_watched_table(tag, relation);
  if (!table) return pg::get_unmodified_row(*event);
  const pg::RowTrigger trigger(*event, std::move(*table));
  if (TRIGGER_FIRED_BEFORE(event->tg_event)) return PointerGetDatum(trigger.run_before());
  trigger.run_after();
  return 0;
}

// A BEFORE trigger on the tables of watches. It discards the changes that logical replication
// applies to them, but not those that the triggers on a replicated row make.
SQL_FUNCTION(skip_replicated_change) {
  const TriggerData* event = pg::find_trigger_data(fcinfo);
  if (event == nullptr) {
    throw Error(sqlstate::kFeatureNotSupported,
                "skip_replicated_change must be called by a trigger");
  }
  if (IsLogicalWorker() && DatumGetInt32(pg_trigger_depth(fcinfo)) == 1) return 0;
  return pg::get_unmodified_row(*event);
}
