#pragma once

// Label names as a prior for any method's head. With z an image's score for a label's name,
// standardized over the table, and d the mean z of the label's examples,
//
//   logit p  becomes  logit p + strength (d z - d^2 / 2) / (relative count)^(1/4)
//
// and is recalibrated. The parenthesized term is the log likelihood ratio of two normal
// distributions, so an uninformative name adds nothing. The strength is selected out of fold.

#include "train/trainer.h"

namespace pga::train {

// If the prior significantly improves the candidate, replaces its validation and head, and returns
// the strength. Otherwise returns 0. `context` must have a text embedder.
double add_name_prior(Candidate& candidate, const TrainingSet& set, const TrainContext& context);

}  // namespace pga::train
