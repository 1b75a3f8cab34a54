#pragma once

// Parallel dense matrix multiplication on the CPU. The tiling depends only on the shapes, so the
// result does not depend on the thread count.

#include <cstddef>

#include "tensor/matrix.h"

namespace pga {

// The largest side of a tile of the result.
inline constexpr size_t kMaxMatmulTileSize = 384;

enum class Triangle { kNone, kLower, kUpper };

struct MatmulOptions {
  float alpha = 1;
  float beta = 0;
  // The operand, as passed, is triangular: all values outside this triangle are zero.
  Triangle left = Triangle::kNone;
  Triangle right = Triangle::kNone;
  // Only this triangle of the result is needed. The other values are unspecified.
  Triangle result = Triangle::kNone;
};

// result = alpha * left * right + beta * result
//
// `left` is m x k, `right` is k x n, and `result` is m x n and row-major.
void matmul_into(ConstMatrixView left, ConstMatrixView right, MatrixView result,
                 const MatmulOptions& options = {});

// As matmul_into, with a new matrix of zeros as the result.
Matrix matmul(ConstMatrixView left, ConstMatrixView right, const MatmulOptions& options = {});

}  // namespace pga
