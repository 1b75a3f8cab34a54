#pragma once

// Active learning, for annotate.suggest: selects the unlabelled rows to label next, by uncertainty
// herding (Bae, Oliveira and Sutherland 2025). With u_j the model's uncertainty about unlabelled
// row j, and k a Gaussian kernel, it greedily maximizes the coverage
//
//   sum_j u_j max_i k(x_i, x_j),   where i runs over the labelled and the selected rows.

#include <string>
#include <vector>

#include "model/model.h"
#include "train/data/training_set.h"
#include "train/train_context.h"

namespace pga::train {

struct Suggestion {
  std::string key;
  // Its marginal gain, as a fraction of the coverage that the labelled rows leave to be gained.
  float score = 0;
};

// Returns at most `count` rows, best first. If `model` is null, all rows are equally uncertain.
// Memory is quadratic in the number of rows.
std::vector<Suggestion> suggest_rows(const RowReader& read_rows, const model::Model* model,
                                     size_t count, const TrainContext& context);

}  // namespace pga::train
