// The SQL functions on an image that run no network.

#include "common/text.h"
#include "extension/engine/client.h"
#include "extension/pg/datum.h"
#include "extension/pg/image_datum.h"
#include "extension/prefetch/prefetching_client.h"
#include "spec/image_limits.h"

using namespace pga;

SQL_FUNCTION(image_preview) {
  const ipc::MakePreview operation{.max_side = PG_GETARG_INT32(1)};
  check_preview_side(operation.max_side);
  const ipc::Outcome outcome =
      pg::PrefetchingClient(pg::make_engine_client()).process_image(operation, PG_GETARG_DATUM(0));
  return pg::make_bytea_datum(ipc::get_output(outcome).preview);
}

SQL_FUNCTION(identify_image) {
  return pg::make_bytea_datum(to_hex(pg::get_image_identity(PG_GETARG_DATUM(0))));
}
