#include "nn/cpu/gemm/gemm_input.h"

#include <algorithm>

namespace pga::nn {
namespace {

constexpr int kMaxBlockWidth = 384;

void copy_rows(const float* values, int rows, int columns, ptrdiff_t stride, float* copy,
               ptrdiff_t copy_stride) {
  for (int row = 0; row < rows; ++row)
    std::copy_n(values + row * stride, columns, copy + row * copy_stride);
}

}  // namespace

int get_block_width(int columns) {
  for (int width = kMaxBlockWidth; width > 0; width -= kChannelMultiple) {
    if (columns % width == 0) return width;
  }
  return columns;
}

void GemmInput::reshape(int rows, int columns, Precision precision) {
  row_count_ = rows;
  column_count_ = columns;
  block_width_ = get_block_width(columns);
  precision_ = precision;
  const int padded_width = get_padded_width(block_width_, precision);
  row_bytes_ = padded_width * (precision == Precision::kFloat32 ? 4
                               : precision == Precision::kInt8  ? 1
                                                                : 2);
  const size_t block_rows = columns / block_width_ * rows;
  values_.reserve((block_rows + kStripRows) * row_bytes_);
  quantization_.reserve(block_rows);
  constexpr float kZero = 0;
  if (padded_width > block_width_) set_columns(0, 0, rows, block_width_, 1, &kZero, 0);
}

void GemmInput::set_rows(int first_row, int count, const float* values) {
  for (int block = 0; block < column_count_ / block_width_; ++block) {
    set_block(block, first_row, count, values + block * block_width_, column_count_);
  }
}

void GemmInput::set_rows(int first_row, int count, const SegmentedRows& values) {
  for (int block = 0; block < column_count_ / block_width_; ++block) {
    // Quantization needs a whole block, so segments that split one are first gathered here.
    thread_local AlignedBuffer<float> gathered;
    for (int column = 0; column < block_width_;) {
      const int segment = (block * block_width_ + column) / values.segment_length;
      const int offset = (block * block_width_ + column) % values.segment_length;
      const float* const source = values.data + segment * values.segment_stride + offset;
      const int length = std::min(block_width_ - column, values.segment_length - offset);
      if (length == block_width_) {
        set_block(block, first_row, count, source, values.row_stride);
      } else if (precision_ != Precision::kInt8) {
        set_columns(block, first_row, count, column, length, source, values.row_stride);
      } else {
        copy_rows(source, count, length, values.row_stride,
                  gathered.reserve(count * block_width_) + column, block_width_);
        if (column + length == block_width_) {
          set_block(block, first_row, count, gathered.data(), block_width_);
        }
      }
      column += length;
    }
  }
}

void GemmInput::set_block(int block, int first_row, int count, const float* values,
                          ptrdiff_t stride) {
  if (precision_ == Precision::kInt8) {
    return quantize_rows(values, count, block_width_, stride, get_row(block, first_row),
                         quantization_.data() + block * row_count_ + first_row);
  }
  set_columns(block, first_row, count, 0, block_width_, values, stride);
}

void GemmInput::set_columns(int block, int first_row, int count, int first_column, int columns,
                            const float* values, ptrdiff_t stride) {
  void* const target = get_row(block, first_row);
  const int padded_width = get_padded_width(block_width_, precision_);
  if (precision_ == Precision::kBfloat16) {
    round_to_bfloat16(values, count, columns, stride, static_cast<uint16_t*>(target) + first_column,
                      padded_width);
  } else {
    copy_rows(values, count, columns, stride, static_cast<float*>(target) + first_column,
              padded_width);
  }
}

}  // namespace pga::nn
