#pragma once

// The queue of rows that wait for labels, and the text form of their keys.

#include "extension/pg/postgres_api.h"

namespace pga::pg {

// Returns one column of a row's key as a text Datum. The text is the same, and parses to the same
// value, under any session settings. May raise an error: use it inside call().
Datum format_key_value(Oid type, Datum value);

// Queues a row in the writer's transaction. `watch_id` is text, and `key` is text[]. With
// `replace`, the row is labelled even if it has tags.
void enqueue_row(Datum watch_id, Datum key, bool replace);

}  // namespace pga::pg
