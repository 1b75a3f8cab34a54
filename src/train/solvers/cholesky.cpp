#include "train/solvers/cholesky.h"

#include <algorithm>
#include <cmath>

#include "common/error.h"
#include "common/text.h"
#include "tensor/matmul.h"

namespace pga::train {

// Recursive block form. With A = [P .; Q R], U the result for P, and V the result for the Schur
// complement R - (Q U^T)(Q U^T)^T, W = [U 0; -V Q U^T U, V].
void invert_cholesky_factor(MatrixView matrix, const TrainContext& context) {
  const size_t size = matrix.extent(0);
  if (size == 1) {
    float& pivot = matrix[0, 0];
    if (!(pivot > 0)) {
      throw Error(
          sqlstate::kDataException,
          format_text("kernel matrix is not positive definite: a pivot is {}, expected above 0",
                      pivot),
          "The rows are too similar for this regularization. Raise the option regularization.");
    }
    pivot = 1 / std::sqrt(pivot);
    return;
  }
  const size_t top_size = size / 2;
  const size_t bottom_size = size - top_size;
  const MatrixView top_left = submatrix(matrix, 0, top_size, 0, top_size);
  const MatrixView bottom_left = submatrix(matrix, top_size, bottom_size, 0, top_size);
  const MatrixView bottom_right = submatrix(matrix, top_size, bottom_size, top_size, bottom_size);
  // Small blocks are too fast to be worth a progress report.
  const auto get_subcontext = [&](double begin, double end) {
    static const TrainContext silent_context;
    return size > kMaxMatmulTileSize ? context.subrange(begin, end) : silent_context;
  };

  invert_cholesky_factor(top_left, get_subcontext(0, 0.2));
  Matrix factor = matmul(bottom_left, transpose(top_left), {.right = Triangle::kUpper});
  matmul_into(factor, transpose(factor), bottom_right,
              {.alpha = -1, .beta = 1, .result = Triangle::kLower});
  invert_cholesky_factor(bottom_right, get_subcontext(0.5, 0.7));
  factor = matmul(factor, top_left, {.right = Triangle::kLower});
  matmul_into(bottom_right, factor, bottom_left, {.alpha = -1, .left = Triangle::kLower});
  for (size_t row = 0; row < top_size; ++row) {
    std::fill_n(&matrix[row, top_size], bottom_size, 0.0F);
  }
  context.report_progress(1);
}

Matrix solve_with_inverse_factor(ConstMatrixView inverse_factor, ConstMatrixView right_hand_side) {
  return matmul(transpose(inverse_factor),
                matmul(inverse_factor, right_hand_side, {.left = Triangle::kLower}),
                {.left = Triangle::kUpper});
}

}  // namespace pga::train
