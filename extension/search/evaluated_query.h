#pragma once

#include "extension/labelvec/type_support.h"
#include "labels/query/expanded_query.h"

namespace pga::pg {

// A detoasted and expanded labelquery, as all operators and indexes evaluate it.
class EvaluatedQuery : DetoastedDatum, public labels::ExpandedQuery {
 public:
  explicit EvaluatedQuery(Datum labelquery)
      : DetoastedDatum(labelquery), ExpandedQuery(get_bytes()) {}
};

}  // namespace pga::pg
