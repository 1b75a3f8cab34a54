#include "extension/functions/annotate_image.h"

#include "common/text.h"
#include "extension/catalog/models.h"
#include "extension/engine/client.h"
#include "extension/functions/outcome_cache.h"
#include "extension/functions/words.h"
#include "extension/labelvec/labelvec.h"
#include "extension/pg/arguments.h"
#include "extension/pg/datum.h"
#include "extension/pg/image_datum.h"
#include "extension/prefetch/prefetching_client.h"
#include "extension/prefetch/running_queries.h"
#include "labels/words.h"

extern "C" {
#include <catalog/pg_type.h>
#include <miscadmin.h>
#include <utils/snapmgr.h>
}

namespace pga::pg {
namespace {

// Like a table's privileges, a model's are checked once for each query. Its name cannot resolve to
// another version while the query's own snapshot is the active one.
std::string resolve_model_hash_once_per_query(Datum name) {
  static std::tuple<uint64, Oid, std::string> cached_key;
  static std::string cached_hash;
  const RunningQuery* running = get_innermost_query();
  if (running == nullptr || !ActiveSnapshotSet() ||
      GetActiveSnapshot() != running->query->estate->es_snapshot) {
    return resolve_model_hash(name);
  }
  std::tuple key(running->run_id, GetUserId(), std::string(get_bytes(name)));
  if (key != cached_key) {
    cached_hash = resolve_model_hash(name);
    cached_key = std::move(key);
  }
  return cached_hash;
}

enum class OnError { kThrow, kReturnNull };

OnError parse_on_error(Datum argument) {
  const std::string value = get_utf8_text(argument);
  if (value == "error") return OnError::kThrow;
  if (value == "null") return OnError::kReturnNull;
  throw Error(sqlstate::kInvalidParameterValue, "invalid value for on_error: " + quote_name(value),
              "Use 'error' or 'null'.");
}

std::string make_input_key(Datum image, const std::vector<std::string>& words) {
  std::string key = get_image_identity(image);
  for (const std::string& word : words) key.append(1, '\0').append(word);
  return key;
}

}  // namespace

ipc::Outcome label_image(const ipc::EngineClient& engine, ipc::LabelImage operation, Datum image,
                         const std::vector<std::string>& words) {
  try {
    labels::check_words_size(words);
  } catch (const Error& error) {
    return ipc::make_failed_outcome(error);
  }
  // Prefetching cannot predict a row's words, so the image goes without them. If the model reads
  // words, its features come back, and a second request runs the head on both.
  operation.feature_output = ipc::FeatureOutput::kIfModelReadsWords;
  ipc::Outcome outcome = PrefetchingClient(engine).process_image(operation, image);
  if (words.empty() || !outcome || outcome->features.values.empty()) return outcome;
  return engine.process_input(ipc::LabelFeatures{operation.model_hash, operation.top_k},
                              outcome->features.get_bytes(), words);
}

}  // namespace pga::pg

using namespace pga;

SQL_FUNCTION(annotate_image) {
  enum Argument { kImage, kModel, kTopK, kOnError, kWords };
  if (PG_ARGISNULL(kImage) || PG_ARGISNULL(kModel)) PG_RETURN_NULL();
  const auto on_error = pg::parse_on_error(pg::get_required_argument(fcinfo, kOnError, "on_error"));
  // Before the cache lookup, so that the privilege is checked even if an outcome is reused.
  const ipc::LabelImage operation{
      .model_hash = pg::resolve_model_hash_once_per_query(PG_GETARG_DATUM(kModel)),
      .top_k = pg::get_top_k_argument(fcinfo, kTopK)};
  const Datum image = PG_GETARG_DATUM(kImage);
  std::vector<std::string> words;
  if (!PG_ARGISNULL(kWords)) words = pg::get_text_elements(PG_GETARG_DATUM(kWords), TEXTARRAYOID);

  static pg::OutcomeCache cache;
  const ipc::Outcome& outcome =
      cache.get_or_compute(operation, pg::make_input_key(image, words), [&] {
        return pg::label_image(pg::make_engine_client(operation.model_hash), operation, image,
                               words);
      });
  if (!outcome && on_error == pg::OnError::kReturnNull) PG_RETURN_NULL();
  return pg::make_labelvec_datum(ipc::get_output(outcome).labels);
}
