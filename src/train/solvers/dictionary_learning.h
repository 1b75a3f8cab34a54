#pragma once

#include "model/encoders/dictionary.h"
#include "train/train_context.h"

namespace pga::train {

// Approximate K-SVD. Minimizes the sum of |x - c D|^2 over the rows x of `descriptors`, with at
// most `sparsity` nonzero weights in each code c. The rows must have unit L2 norm and be in random
// order. The dictionary has at most as many atoms as there are descriptors.
model::Dictionary learn_dictionary(const Matrix& descriptors, size_t atom_count, size_t sparsity,
                                   const TrainContext& context);

}  // namespace pga::train
