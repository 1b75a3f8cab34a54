#include "extension/catalog/models.h"

#include "extension/catalog/catalog_call.h"
#include "extension/pg/datum.h"

namespace pga::pg {

std::string resolve_model_hash(Datum name) {
  return get_utf8_text(call_catalog_non_null("model_hash", {name}));
}

std::string_view read_model_bytes(const std::string& hash) {
  return get_bytes(call_catalog_non_null("model_bytes", {make_text_datum(hash)}));
}

void check_may_store_model(Datum name) {
  call_catalog("check_may_store", {name});
}

std::string lock_model_to_extend(Datum name) {
  std::string hash = resolve_model_hash(name);
  call_catalog("lock_to_extend", {name, make_text_datum(hash)});
  return hash;
}

Datum store_model(Datum name, std::string_view bytes, const std::string& summary,
                  int64_t skipped_count) {
  return call_catalog_non_null(
      "store_model",
      {name, make_bytea_datum(bytes), make_text_datum(summary), Int64GetDatum(skipped_count)});
}

}  // namespace pga::pg
