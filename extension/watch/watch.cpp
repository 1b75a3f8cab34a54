// The parts of annotate.watch() and annotate.wait() that cannot be written in SQL.

#include <algorithm>

#include "extension/catalog/catalog_call.h"
#include "extension/catalog/table_columns.h"
#include "extension/functions/words.h"
#include "extension/pg/arguments.h"
#include "extension/pg/datum.h"
#include "extension/pg/latch.h"
#include "extension/pg/session_state.h"
#include "extension/watch/launcher.h"

extern "C" {
#include <miscadmin.h>
#include <utils/fmgrprotos.h>
#include <utils/timestamp.h>
}

using namespace pga;

SQL_FUNCTION(watch_table) {
  const Datum source = pg::get_required_argument(fcinfo, 0, "source");
  pg::call_catalog("check_owns_table", {source});
  const pg::TableColumns columns(DatumGetObjectId(source));
  const pg::OptionalDatum options = PG_ARGISNULL(5) ? pg::OptionalDatum() : PG_GETARG_DATUM(5);
  if (const auto words = options ? pg::find_words_column(*options) : std::nullopt) {
    columns.get_words_column(words);  // Throws if it is missing or of an unsuitable type.
  }
  pg::call_catalog(
      "watch",
      {source,
       pg::make_text_datum(columns.get_image_column(pg::get_column_argument(fcinfo, 1)).name),
       pg::make_text_datum(columns.get_tags_column(pg::get_column_argument(fcinfo, 2)).name),
       pg::get_required_argument(fcinfo, 3, "model"), pg::get_required_argument(fcinfo, 4, "mode"),
       options});
  PG_RETURN_VOID();
}

SQL_FUNCTION(wait_for_watch) {
  constexpr long kMinPollMilliseconds = 10;
  constexpr long kMaxPollMilliseconds = 250;
  const Datum source = pg::get_required_argument(fcinfo, 0, "source");
  const bool has_no_timeout = PG_ARGISNULL(1);
  const TimestampTz start = GetCurrentTimestamp();
  const TimestampTz deadline = has_no_timeout ? DT_NOEND : pg::call([&] {
    return DatumGetTimestampTz(DirectFunctionCall2(timestamptz_pl_interval,
                                                   TimestampTzGetDatum(start), PG_GETARG_DATUM(1)));
  });
  for (;;) {
    bool is_drained = false;
    pg::run_with_scratch_memory([&] {
      pg::run_with_latest_snapshot([&] {
        is_drained = DatumGetBool(
            pg::call_catalog_non_null("is_drained", {source, BoolGetDatum(has_no_timeout)}));
      });
    });
    const TimestampTz now = GetCurrentTimestamp();
    if (is_drained || now >= deadline) PG_RETURN_BOOL(is_drained);
    pg::wake_worker(MyDatabaseId);
    // Each poll slows the workers a little, so the interval is a twentieth of the elapsed or the
    // remaining time. Timestamps are in microseconds.
    pg::sleep_for(std::clamp<long>(std::min(now - start, deadline - now) / 20'000,
                                   kMinPollMilliseconds, kMaxPollMilliseconds));
  }
}
