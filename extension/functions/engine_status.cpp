#include "extension/pg/datum.h"
#include "ipc/runtime_files.h"
#include "ipc/status_file.h"

using namespace pga;

// Returns the running engine's status as JSON, or NULL. It does not start the engine.
SQL_FUNCTION(engine_status) {
  const auto status = ipc::StatusFile::read(ipc::kEngineStatusFile);
  if (!status) PG_RETURN_NULL();
  return pg::make_text_datum(*status);
}
