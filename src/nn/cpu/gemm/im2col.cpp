#include "nn/cpu/gemm/im2col.h"

#include <algorithm>

namespace pga::nn {
namespace {

// Returns `rows` rows of the zero-padded map, from row `top` of the unpadded one.
const float* get_padded_rows(const float* map, FeatureMapShape shape, int padding, int top,
                             int rows) {
  const ptrdiff_t row_size = shape.side * shape.channels;
  if (padding == 0) return map + top * row_size;
  const ptrdiff_t margin = padding * shape.channels;
  thread_local AlignedBuffer<float> padded;
  float* next = padded.reserve(rows * (row_size + 2 * margin));
  for (int y = top; y < top + rows; ++y) {
    next = std::fill_n(next, margin, 0.0F);
    next = y >= 0 && y < shape.side ? std::copy_n(map + y * row_size, row_size, next)
                                    : std::fill_n(next, row_size, 0.0F);
    next = std::fill_n(next, margin, 0.0F);
  }
  return padded.data();
}

}  // namespace

// A patch is one contiguous segment in each of `kernel_size` padded rows, which `tile` converts
// without an intermediate copy.
void Im2col::gather_patches(const float* map, int first_row, int rows, GemmInput& tile) const {
  const int output_side = get_output_side();
  const float* const padded = get_padded_rows(map, input, padding, first_row * stride - padding,
                                              (rows - 1) * stride + kernel_size);
  const ptrdiff_t row_size = (input.side + 2 * padding) * input.channels;
  for (int row = 0; row < rows; ++row) {
    tile.set_rows(row * output_side, output_side,
                  {.data = padded + row * stride * row_size,
                   .row_stride = stride * input.channels,
                   .segment_length = kernel_size * input.channels,
                   .segment_stride = row_size});
  }
}

}  // namespace pga::nn
