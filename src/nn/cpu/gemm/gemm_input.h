#pragma once

#include "nn/cpu/kernels/epilogue_kernels.h"
#include "nn/device.h"
#include "tensor/aligned_buffer.h"

namespace pga::nn {

// Returns the width of the blocks into which a GEMM splits `columns` inputs or outputs. A block of
// weights fits the L2 cache.
int get_block_width(int columns);

// A view of rows that each consist of contiguous segments of equal length.
struct SegmentedRows {
  const float* data;
  ptrdiff_t row_stride;
  int segment_length;
  ptrdiff_t segment_stride;
};

// The left operand of a GEMM, stored as [block, row, column in block]. In int8, each row of each
// block is quantized dynamically to its own range, so no calibration is needed.
class GemmInput {
 public:
  // bfloat16 is multiplied in pairs, so an odd width is padded with a zero.
  static int get_padded_width(int width, Precision precision) {
    return precision == Precision::kBfloat16 ? width + width % 2 : width;
  }

  // Discards the contents.
  void reshape(int rows, int columns, Precision precision);

  // `values` is [count, columns].
  void set_rows(int first_row, int count, const float* values);
  void set_rows(int first_row, int count, const SegmentedRows& values);
  // `values` is [count, block width], with row stride `stride`.
  void set_block(int block, int first_row, int count, const float* values, ptrdiff_t stride);

  int get_row_count() const { return row_count_; }
  // kStripRows rows are readable there, even if `first_row` is the last.
  const void* get_values(int block, int first_row) const { return get_row(block, first_row); }
  // Null unless the precision is int8.
  const RowQuantization* get_quantization(int block, int first_row) const {
    return precision_ == Precision::kInt8 ? quantization_.data() + block * row_count_ + first_row
                                          : nullptr;
  }

 private:
  // Sets part of a block. Not for int8, which needs the range of the whole block.
  void set_columns(int block, int first_row, int count, int first_column, int columns,
                   const float* values, ptrdiff_t stride);

  uint8_t* get_row(int block, int index) const {
    return values_.data() + (block * row_count_ + index) * row_bytes_;
  }

  int row_count_ = 0;
  int column_count_ = 0;
  int block_width_ = 0;
  size_t row_bytes_ = 0;
  Precision precision_ = Precision::kFloat32;
  AlignedBuffer<uint8_t> values_;
  AlignedBuffer<RowQuantization> quantization_;
};

}  // namespace pga::nn
