// Estimates the selectivity of @@ from the statistics that statistics.h describes.

#include "labels/statistics/selectivity.h"
#include "labels/statistics/associations.h"

#include "extension/pg/datum.h"
#include "extension/search/evaluated_query.h"
#include "extension/search/statistics.h"

extern "C" {
#include <access/htup_details.h>
#include <catalog/pg_statistic.h>
#include <catalog/pg_type.h>
#include <utils/lsyscache.h>
#include <utils/selfuncs.h>
#include <utils/syscache.h>
}

namespace pga::pg {
namespace {

// For a label in a column without statistics, and for a query that is not yet known.
constexpr double kDefaultSelectivity = 0.005;

// One pg_statistic slot. Empty if the column has no statistics of the requested kind.
class StatisticsSlot : public AttStatsSlot {
 public:
  StatisticsSlot() : AttStatsSlot{} {}
  StatisticsSlot(const StatisticsSlot&) = delete;
  StatisticsSlot& operator=(const StatisticsSlot&) = delete;
  ~StatisticsSlot() { free_attstatsslot(this); }

  void load(HeapTuple statistics, int kind, int flags) {
    if (statistics == nullptr || nnumbers > 0 || nvalues > 0) return;
    call([&] { get_attstatsslot(this, statistics, kind, InvalidOid, flags); });
  }
};

// To save planning time, the detail slots are loaded only if the query needs them.
class ColumnStatistics : public labels::Statistics {
 public:
  explicit ColumnStatistics(HeapTuple statistics) : statistics_(statistics) {
    common_.load(statistics, STATISTIC_KIND_MCELEM, ATTSTATSSLOT_VALUES | ATTSTATSSLOT_NUMBERS);
  }

  double get_non_null_fraction() const {
    if (statistics_ == nullptr) return 1;
    return 1 - reinterpret_cast<Form_pg_statistic>(GETSTRUCT(statistics_))->stanullfrac;
  }

  Estimate estimate_term(labels::Term term) override {
    check_for_interrupts();
    if (common_.nnumbers != common_.nvalues + 2) return {kDefaultSelectivity};
    const std::span<const Datum> common(common_.values, common_.nvalues);
    const auto get_match_key = [](Datum label) {
      return labels::make_match_key(get_utf8_text(label));
    };
    const std::string key = term.get_key().str();
    const auto found = std::ranges::lower_bound(common, key, {}, get_match_key);
    if (found == common.end() || get_match_key(*found) != key) {
      return {std::min(kDefaultSelectivity, common_.numbers[common.size()] / 2.0)};
    }
    const std::size_t i = found - common.begin();
    return {common_.numbers[i], get_threshold_fraction(i, term.get_threshold()), i};
  }

  double get_lift(std::size_t a, std::size_t b) override {
    associations_.load(statistics_, kLabelDetailsKind, ATTSTATSSLOT_VALUES);
    if (associations_.nvalues != 1) return 1;
    const std::string_view packed = get_bytes(associations_.values[0]);
    return labels::find_lift({reinterpret_cast<const labels::Association*>(packed.data()),
                              packed.size() / sizeof(labels::Association)},
                             a, b);
  }

 private:
  double get_threshold_fraction(std::size_t label, float threshold) {
    if (threshold == 0) return 1;
    constexpr std::size_t kStepCount = labels::kScoreStepCount;
    fractions_.load(statistics_, kLabelDetailsKind, ATTSTATSSLOT_NUMBERS);
    if (fractions_.nnumbers != common_.nvalues * static_cast<int>(kStepCount)) return 1 - threshold;
    const std::span<const float, kStepCount> fractions(fractions_.numbers + label * kStepCount,
                                                       kStepCount);
    return labels::interpolate_fraction(fractions, threshold);
  }

  HeapTuple statistics_;
  StatisticsSlot common_;
  StatisticsSlot fractions_;
  StatisticsSlot associations_;
};

double estimate_for_constant(HeapTuple statistics, const Const& constant) {
  if (constant.constisnull) return 0;
  ColumnStatistics column(statistics);
  const EvaluatedQuery query(constant.constvalue);
  return column.get_non_null_fraction() * labels::estimate_selectivity(query.get(), column);
}

// Any role can attach these estimators to its own operator on other types, so check the types. The
// extension's types are in the same schema as its functions.
bool is_extension_type(Oid type, const char* name, Oid estimator) {
  return call([&] {
    return getBaseType(type) == GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid,
                                                CStringGetDatum(name),
                                                ObjectIdGetDatum(get_func_namespace(estimator)));
  });
}

// `query_argument` is the index, 0 or 1, of the operator's labelquery argument.
Datum estimate_restriction(FunctionCallInfo fcinfo, int query_argument) {
  VariableStatData column;
  Node* other = nullptr;
  bool column_is_left = false;
  const bool is_restriction = call([&] {
    return get_restriction_variable(reinterpret_cast<PlannerInfo*>(PG_GETARG_POINTER(0)),
                                    reinterpret_cast<List*>(PG_GETARG_POINTER(2)),
                                    PG_GETARG_INT32(3), &column, &other, &column_is_left);
  });
  if (!is_restriction) PG_RETURN_FLOAT8(kDefaultSelectivity);
  const Oid estimator = fcinfo->flinfo->fn_oid;
  const bool query_is_known =
      column_is_left == (query_argument == 1) && IsA(other, Const) &&
      is_extension_type(reinterpret_cast<Const*>(other)->consttype, "labelquery", estimator) &&
      is_extension_type(column.atttype, "labelvec", estimator);
  // Otherwise EXPLAIN would reveal the labels of rows that a row security policy hides.
  const bool hides_rows = column.statsTuple != nullptr && !column.acl_ok;
  const double selectivity =
      query_is_known && !hides_rows
          ? estimate_for_constant(column.statsTuple, *reinterpret_cast<Const*>(other))
          : kDefaultSelectivity;
  call([&] { ReleaseVariableStats(column); });
  PG_RETURN_FLOAT8(std::clamp(selectivity, 0.0, 1.0));
}

}  // namespace

SQL_FUNCTION(labelvec_matches_selectivity) {
  return estimate_restriction(fcinfo, 1);
}

SQL_FUNCTION(labelquery_matches_selectivity) {
  return estimate_restriction(fcinfo, 0);
}

}  // namespace pga::pg
