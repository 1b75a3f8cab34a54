// The GIN operator class. An entry is a version byte and the match key of a label with a score
// above 0, so only terms with a threshold need a recheck.

#include "extension/labelvec/labelvec.h"
#include "extension/search/evaluated_query.h"

extern "C" {
#include <access/gin.h>
}

namespace pga::pg {
namespace {

constexpr char kEntryVersion = 1;

Datum make_entry(labels::MatchKey key) {
  return make_bytea_datum(kEntryVersion + key.str());
}

Datum return_entries(FunctionCallInfo fcinfo, const std::vector<Datum>& entries) {
  *reinterpret_cast<int32*>(PG_GETARG_POINTER(1)) = static_cast<int32>(entries.size());
  PG_RETURN_POINTER(copy_to_memory_context(entries));
}

}  // namespace

SQL_FUNCTION(labelvec_gin_extract_value) {
  const labels::Vector vector = get_vector(PG_GETARG_DATUM(0));
  std::vector<Datum> entries;
  entries.reserve(vector.size());
  for (std::size_t i = 0; i < vector.size(); ++i) {
    if (vector.get_score(i) > 0) entries.push_back(make_entry(vector.get_key(i)));
  }
  return return_entries(fcinfo, entries);
}

SQL_FUNCTION(labelvec_gin_extract_query) {
  const EvaluatedQuery evaluated(PG_GETARG_DATUM(0));
  const labels::Query query = evaluated.get();
  const bool matches_empty_vector =
      labels::matches_with_scores(query, [](auto...) { return 0.0F; });
  if (matches_empty_vector) *reinterpret_cast<int32*>(PG_GETARG_POINTER(6)) = GIN_SEARCH_MODE_ALL;
  std::vector<Datum> entries;
  labels::for_each_term(query,
                        [&](labels::Term term) { entries.push_back(make_entry(term.get_key())); });
  return return_entries(fcinfo, entries);
}

SQL_FUNCTION(labelvec_gin_triconsistent) {
  // GIN's scan setup calls this once per term, and does not check for interrupts itself.
  check_for_interrupts();
  const auto* presence = reinterpret_cast<const GinTernaryValue*>(PG_GETARG_POINTER(0));
  const EvaluatedQuery query(PG_GETARG_DATUM(2));
  constexpr double kMaybe = 0.5;
  const double result = labels::evaluate<labels::EvaluationMode::kAllTerms>(
      query.get(), [&](labels::Term term, bool) {
        const GinTernaryValue present = *presence++;
        if (present == GIN_FALSE) return 0.0;
        return present == GIN_TRUE && term.get_threshold() == 0 ? 1 : kMaybe;
      });
  PG_RETURN_GIN_TERNARY_VALUE(result == 0 ? GIN_FALSE : result == 1 ? GIN_TRUE : GIN_MAYBE);
}

}  // namespace pga::pg
