// @@ and <=>. They are LEAKPROOF: no value of either type can make them raise an error.

#include "extension/search/evaluated_query.h"

namespace pga::pg {
namespace {

bool matches(Datum labelvec, Datum labelquery) {
  const DetoastedDatum vector(labelvec);
  return labels::matches(labels::Vector(vector.get_bytes()), EvaluatedQuery(labelquery).get());
}

}  // namespace

SQL_FUNCTION(labelvec_matches) {
  PG_RETURN_BOOL(matches(PG_GETARG_DATUM(0), PG_GETARG_DATUM(1)));
}

SQL_FUNCTION(labelquery_matches) {
  PG_RETURN_BOOL(matches(PG_GETARG_DATUM(1), PG_GETARG_DATUM(0)));
}

SQL_FUNCTION(labelvec_query_distance) {
  const DetoastedDatum vector(PG_GETARG_DATUM(0));
  const EvaluatedQuery query(PG_GETARG_DATUM(1));
  PG_RETURN_FLOAT8(labels::compute_distance(labels::Vector(vector.get_bytes()), query.get()));
}

}  // namespace pga::pg
