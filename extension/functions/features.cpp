// The SQL functions that return a backbone's features.

#include "common/text.h"
#include "extension/engine/client.h"
#include "extension/functions/outcome_cache.h"
#include "extension/pg/arguments.h"
#include "extension/pg/datum.h"
#include "extension/pg/image_datum.h"
#include "extension/prefetch/prefetching_client.h"

extern "C" {
#include <catalog/pg_type.h>
#include <utils/array.h>
}

namespace pga::pg {
namespace {

// Returns a real[], or throws the outcome's failure.
Datum make_features_datum(const ipc::Outcome& outcome) {
  const std::vector<float>& values = ipc::get_output(outcome).features.values;
  std::vector<Datum> elements;
  elements.reserve(values.size());
  for (const float value : values) elements.push_back(Float4GetDatum(value));
  PG_RETURN_POINTER(call([&] {
    return construct_array(elements.data(), static_cast<int>(elements.size()), FLOAT4OID,
                           sizeof(float4), true, TYPALIGN_INT);
  }));
}

}  // namespace
}  // namespace pga::pg

using namespace pga;

SQL_FUNCTION(image_features) {
  if (PG_ARGISNULL(0)) PG_RETURN_NULL();
  const ipc::ExtractFeatures operation{pg::get_backbone_argument(fcinfo, 1)};
  const Datum image = PG_GETARG_DATUM(0);
  static pg::OutcomeCache cache;
  return pg::make_features_datum(
      cache.get_or_compute(operation, pg::get_image_identity(image), [&] {
        return pg::PrefetchingClient(pg::make_engine_client()).process_image(operation, image);
      }));
}

SQL_FUNCTION(text_features) {
  constexpr size_t kMaxTextBytes = 64 << 10;
  if (PG_ARGISNULL(0)) PG_RETURN_NULL();
  const std::string text = pg::get_utf8_text(PG_GETARG_DATUM(0));
  if (text.size() > kMaxTextBytes) {
    throw Error(sqlstate::kProgramLimitExceeded,
                format_text("text of {} bytes is longer than 64 kB", text.size()),
                "Pass a caption. The backbone reads only about its first 50 words.");
  }
  const ipc::EmbedText operation{pg::get_backbone_argument(fcinfo, 1, ipc::kDefaultTextBackbone)};
  static pg::OutcomeCache cache;
  return pg::make_features_datum(cache.get_or_compute(
      operation, text, [&] { return pg::make_engine_client().process_input(operation, text); }));
}
