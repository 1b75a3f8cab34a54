// The SQL functions that need a model file parsed. The engine does that, so that a malformed file
// cannot harm the server.

#include <ranges>

#include "extension/catalog/models.h"
#include "extension/engine/client.h"
#include "extension/pg/arguments.h"
#include "extension/pg/datum.h"
#include "extension/pg/sha256.h"

extern "C" {
#include <funcapi.h>
#include <miscadmin.h>
#include <utils/tuplestore.h>
}

using namespace pga;

SQL_FUNCTION(import_model) {
  const std::string_view bytes = pg::get_bytes(pg::get_required_argument(fcinfo, 0, "bytes"));
  const Datum name = pg::get_required_argument(fcinfo, 1, "model");
  pg::check_may_store_model(name);
  const ipc::EngineClient engine = pg::make_engine_client([&] { return std::string(bytes); });
  const ipc::ModelDescription model = engine.describe_model(pg::compute_server_sha256(bytes));
  // Every label must be representable in this database's encoding.
  for (const std::string& label : model.vocabulary) pg::to_server_encoding(label);
  return pg::store_model(name, bytes, model.summary, 0);
}

SQL_FUNCTION(model_vocabulary) {
  const std::string hash = pg::resolve_model_hash(PG_GETARG_DATUM(0));
  const ipc::ModelDescription model = pg::make_engine_client(hash).describe_model(hash);
  pg::call([&] { InitMaterializedSRF(fcinfo, 0); });
  const auto* result = reinterpret_cast<ReturnSetInfo*>(fcinfo->resultinfo);
  for (const auto& [label, threshold] : std::views::zip(model.vocabulary, model.thresholds)) {
    Datum values[] = {pg::make_text_datum(label), Float4GetDatum(threshold)};
    bool nulls[] = {false, false};
    pg::call([&] { tuplestore_putvalues(result->setResult, result->setDesc, values, nulls); });
  }
  return 0;
}
