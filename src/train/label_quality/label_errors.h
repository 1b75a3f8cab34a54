#pragma once

// Finds label errors from out-of-fold predictions. It cross-validates twice: the second time
// without the labels that the first found to be probable false positives.

#include <string>
#include <vector>

#include "train/label_quality/label_error_scorer.h"

namespace pga::train {

// Returns LabelErrorScorer's output for every row that can be held out. The errors of one row are
// adjacent.
std::vector<LabelError> find_label_errors(const TrainingSet& set, const TrainOptions& options,
                                          const TrainContext& context);

// A LabelError, in terms of the user's table.
struct Suspect {
  std::string key;
  std::string label;
  bool is_listed = false;  // If so, the label is suspected to be wrong, and otherwise missing.
  float score = 0;
};

struct SuspectsResult {
  std::vector<Suspect> suspects;            // By descending score.
  std::vector<std::string> omitted_labels;  // Those with too few examples, which may be all.
};

// Implements annotate.suspects.
SuspectsResult find_suspects(const RowReader& read_rows, const SuspectsOptions& options,
                             const TrainContext& context);

}  // namespace pga::train
