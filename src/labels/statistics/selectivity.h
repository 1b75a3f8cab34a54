#pragma once

#include <cstddef>
#include <optional>

#include "labels/query/query.h"

namespace pga::labels {

// The label statistics of a column.
class Statistics {
 public:
  struct Estimate {
    double frequency;
    double threshold_fraction = 1;
    std::optional<std::size_t> index{};  // Among the most common labels.
  };

  virtual Estimate estimate_term(Term term) = 0;
  // See Association::lift.
  virtual double get_lift(std::size_t a, std::size_t b) = 0;

 protected:
  ~Statistics() = default;
};

// Returns the estimated fraction of vectors that match `query`.
double estimate_selectivity(Query query, Statistics& statistics);

}  // namespace pga::labels
