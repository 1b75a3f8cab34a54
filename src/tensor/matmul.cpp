#include "tensor/matmul.h"

#include <algorithm>
#include <dnnl.hpp>

#include "tensor/compute_device.h"
#include "tensor/torch_interop.h"

namespace pga {
namespace {

// Splits a dimension into tiles of nearly equal size that start at multiples of the SIMD width.
struct Tiling {
  static constexpr size_t kSimdWidth = 16;

  explicit Tiling(size_t dimension)
      : size(dimension), tile_count((dimension + kMaxMatmulTileSize - 1) / kMaxMatmulTileSize) {}

  size_t get_offset(size_t tile) const {
    return tile == tile_count ? size : size * tile / tile_count / kSimdWidth * kSimdWidth;
  }

  size_t size;
  size_t tile_count;
};

struct BlasLayout {
  char transposition;
  dnnl_dim_t leading_dimension;
};

BlasLayout get_blas_layout(ConstMatrixView matrix) {
  // Both strides are 1 in a single column and in its transpose, so the extent must decide.
  const bool is_row_major = matrix.stride(1) == 1 && matrix.stride(0) >= matrix.extent(1);
  return {is_row_major ? 'N' : 'T', static_cast<dnnl_dim_t>(matrix.stride(is_row_major ? 0 : 1))};
}

void multiply_tile(ConstMatrixView left, ConstMatrixView right, MatrixView result, float alpha,
                   float beta) {
  // oneDNN's sgemm can be plain C++, several times slower than its matmul primitive, but has no
  // setup cost.
  constexpr size_t kMinMultipliesForPrimitive = 1 << 20;
  if (result.size() * left.extent(1) >= kMinMultipliesForPrimitive) {
    prepare_onednn_matmul(wrap_as_tensor(left), wrap_as_tensor(right), wrap_as_tensor(result),
                          alpha, beta)();
    return;
  }
  const auto to_dim = [](size_t value) { return static_cast<dnnl_dim_t>(value); };
  const BlasLayout left_layout = get_blas_layout(left);
  const BlasLayout right_layout = get_blas_layout(right);
  dnnl::error::wrap_c_api(
      dnnl_sgemm(left_layout.transposition, right_layout.transposition, to_dim(result.extent(0)),
                 to_dim(result.extent(1)), to_dim(left.extent(1)), alpha, left.data_handle(),
                 left_layout.leading_dimension, right.data_handle(), right_layout.leading_dimension,
                 beta, result.data_handle(), to_dim(result.stride(0))),
      "dnnl_sgemm failed");
}

}  // namespace

void matmul_into(ConstMatrixView left, ConstMatrixView right, MatrixView result,
                 const MatmulOptions& options) {
  const Tiling rows(result.extent(0));
  const Tiling columns(result.extent(1));
  for_each_block(rows.tile_count * columns.tile_count, [&](size_t tile) {
    const size_t row_begin = rows.get_offset(tile / columns.tile_count);
    const size_t row_end = rows.get_offset(tile / columns.tile_count + 1);
    const size_t column_begin = columns.get_offset(tile % columns.tile_count);
    const size_t column_end = columns.get_offset(tile % columns.tile_count + 1);
    if (options.result == Triangle::kLower && column_begin >= row_end) return;
    if (options.result == Triangle::kUpper && row_begin >= column_end) return;
    // Outside this range of the inner dimension, a triangular operand is zero.
    const size_t inner_begin = std::max(options.left == Triangle::kUpper ? row_begin : 0,
                                        options.right == Triangle::kLower ? column_begin : 0);
    const size_t inner_end =
        std::min(options.left == Triangle::kLower ? row_end : left.extent(1),
                 options.right == Triangle::kUpper ? column_end : left.extent(1));
    const size_t row_count = row_end - row_begin;
    const size_t column_count = column_end - column_begin;
    const size_t inner_count = inner_end - inner_begin;
    multiply_tile(submatrix(left, row_begin, row_count, inner_begin, inner_count),
                  submatrix(right, inner_begin, inner_count, column_begin, column_count),
                  submatrix(result, row_begin, row_count, column_begin, column_count),
                  options.alpha, options.beta);
  });
}

Matrix matmul(ConstMatrixView left, ConstMatrixView right, const MatmulOptions& options) {
  Matrix result(left.extent(0), right.extent(1));
  matmul_into(left, right, result, options);
  return result;
}

}  // namespace pga
