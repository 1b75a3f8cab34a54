#include "labels/statistics/selectivity.h"

#include <algorithm>
#include <vector>

namespace pga::labels {
namespace {

using Estimate = Statistics::Estimate;
// Indexes of the labels that an estimate is conditioned on.
using Conditions = std::vector<std::size_t>;

// The rarest labels of a conjunction are the most informative, and the limit bounds planning time.
constexpr std::size_t kMaxConditions = 4;

double estimate_conditional_term(const Estimate& term, const Conditions& conditions,
                                 Statistics& statistics) {
  if (!term.index) return term.frequency * term.threshold_fraction;
  double max_lift = 1;
  double min_lift = 1;
  for (const std::size_t condition : conditions) {
    if (condition == *term.index) return term.threshold_fraction;
    // Use the extreme lift, not the product: correlated conditions, such as `dog` and `pet` for
    // `animal`, carry mostly the same information.
    const double lift = statistics.get_lift(condition, *term.index);
    max_lift = std::max(max_lift, lift);
    min_lift = std::min(min_lift, lift);
  }
  const double lift = max_lift > 1 ? max_lift : min_lift;
  return std::min(1.0, term.frequency * lift) * term.threshold_fraction;
}

double estimate_conditional_query(Query query, const Conditions& conditions,
                                  Statistics& statistics);

double estimate_conjunction(Query query, Conditions conditions, Statistics& statistics) {
  std::vector<Estimate> terms;
  for (const Query operand : query) {
    if (operand.get_kind() == Query::Kind::kTerm) {
      terms.push_back(statistics.estimate_term(operand.get_term()));
    }
  }
  std::ranges::sort(terms, {}, &Estimate::frequency);
  double selectivity = 1;
  for (const Estimate& term : terms) {
    selectivity *= estimate_conditional_term(term, conditions, statistics);
    if (term.index && conditions.size() < kMaxConditions) conditions.push_back(*term.index);
  }
  for (const Query operand : query) {
    if (operand.get_kind() != Query::Kind::kTerm) {
      selectivity *= estimate_conditional_query(operand, conditions, statistics);
    }
  }
  return selectivity;
}

double estimate_conditional_query(Query query, const Conditions& conditions,
                                  Statistics& statistics) {
  if (query.get_kind() == Query::Kind::kTerm) {
    return estimate_conditional_term(statistics.estimate_term(query.get_term()), conditions,
                                     statistics);
  }
  if (query.get_kind() == Query::Kind::kAnd) {
    return estimate_conjunction(query, conditions, statistics);
  }
  double no_match_probability = 1;
  for (const Query operand : query) {
    no_match_probability *= 1 - estimate_conditional_query(operand, conditions, statistics);
  }
  return query.get_kind() == Query::Kind::kNot ? no_match_probability : 1 - no_match_probability;
}

}  // namespace

double estimate_selectivity(Query query, Statistics& statistics) {
  return estimate_conditional_query(query, {}, statistics);
}

}  // namespace pga::labels
