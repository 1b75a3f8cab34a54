// Conversions, accessors and operators of labelvec.

#include "extension/labelvec/labelvec.h"
#include "extension/labelvec/type_support.h"

extern "C" {
#include <funcapi.h>
#include <utils/tuplestore.h>
}

namespace pga::pg {

SQL_FUNCTION(labelvec_from_array) {
  std::vector<labels::ScoredLabel> entries;
  for (std::string& label : get_array_strings(PG_GETARG_DATUM(0), labels::check_label_count)) {
    entries.push_back({std::move(label), 1});
  }
  return make_labelvec_datum(entries);
}

SQL_FUNCTION(labelvec_to_array) {
  std::vector<std::string> present;
  for (labels::ScoredLabel& entry : decode_labelvec(PG_GETARG_DATUM(0))) {
    if (entry.score > 0) present.push_back(std::move(entry.label));
  }
  return make_text_array_datum(present);
}

SQL_FUNCTION(labelvec_unnest) {
  call([&] { InitMaterializedSRF(fcinfo, 0); });
  const auto* result = reinterpret_cast<ReturnSetInfo*>(fcinfo->resultinfo);
  for (const labels::ScoredLabel& entry : decode_labelvec(PG_GETARG_DATUM(0))) {
    check_for_interrupts();
    Datum values[] = {make_text_datum(entry.label), Float4GetDatum(entry.score)};
    bool nulls[] = {false, false};
    call([&] { tuplestore_putvalues(result->setResult, result->setDesc, values, nulls); });
  }
  return 0;
}

SQL_FUNCTION(labelvec_score) {
  const std::string label = get_utf8_text(PG_GETARG_DATUM(1));
  if (label.size() > labels::kMaxLabelBytes) labels::check_label(label);
  const labels::Vector vector = get_vector(PG_GETARG_DATUM(0));
  const std::string key = labels::make_dotted_key(label);
  const float score = vector.find_score(labels::MatchKey(key));
  if (!labels::has_dotted_i(key)) PG_RETURN_FLOAT4(score);
  PG_RETURN_FLOAT4(
      std::max(score, vector.find_score(labels::MatchKey(labels::remove_i_dots(key)))));
}

// Most rows have no human labels, so NULL is treated as empty, as in array concatenation.
SQL_FUNCTION(labelvec_concat) {
  if (PG_ARGISNULL(0) && PG_ARGISNULL(1)) PG_RETURN_NULL();
  if (PG_ARGISNULL(0)) return PG_GETARG_DATUM(1);
  if (PG_ARGISNULL(1)) return PG_GETARG_DATUM(0);
  return make_bytea_datum(
      labels::overlay(get_vector(PG_GETARG_DATUM(0)), get_vector(PG_GETARG_DATUM(1))));
}

SQL_FUNCTION(labelvec_jaccard_distance) {
  PG_RETURN_FLOAT8(labels::compute_jaccard_distance(get_vector(PG_GETARG_DATUM(0)),
                                                    get_vector(PG_GETARG_DATUM(1))));
}

}  // namespace pga::pg
