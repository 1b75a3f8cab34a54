#pragma once

// What ANALYZE stores for a labelvec column, in addition to the standard statistics:
//
//   STATISTIC_KIND_MCELEM  the most common labels in match key order; their frequencies among
//                          non-NULL rows, followed by the cutoff and the maximum frequency
//   kLabelDetailsKind      labels::kScoreStepCount fractions for each of those labels, and one
//                          bytea value that holds an array of labels::Association

namespace pga::pg {

// From the range that pg_statistic.h leaves for private use.
inline constexpr int kLabelDetailsKind = 21841;

}  // namespace pga::pg
