#pragma once

// Solves symmetric positive definite systems. Unlike LAPACK's, this factorization can be cancelled,
// and its result does not depend on the thread count.

#include "tensor/matrix.h"
#include "train/train_context.h"

namespace pga::train {

// Replaces a positive definite A with the inverse W of its Cholesky factor: the lower triangular
// matrix for which A^-1 = W^T W. Reads only the lower triangle of `matrix`, which is row-major.
void invert_cholesky_factor(MatrixView matrix, const TrainContext& context);

// A^-1 right_hand_side, given that W.
Matrix solve_with_inverse_factor(ConstMatrixView inverse_factor, ConstMatrixView right_hand_side);

}  // namespace pga::train
