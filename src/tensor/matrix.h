#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <mdspan>
#include <new>
#include <span>
#include <type_traits>
#include <vector>

namespace pga {

// Non-owning views of a matrix or a submatrix, in row-major or column-major order.
using MatrixView = std::mdspan<float, std::dextents<size_t, 2>, std::layout_stride>;
using ConstMatrixView = std::mdspan<const float, std::dextents<size_t, 2>, std::layout_stride>;

// BLAS may round differently at different alignments, which would make training nondeterministic.
template <typename Value>
struct AlignedAllocator {
  using value_type = Value;
  static constexpr std::align_val_t kAlignment{64};

  Value* allocate(size_t count) {
    return static_cast<Value*>(::operator new(count * sizeof(Value), kAlignment));
  }
  void deallocate(Value* values, size_t /*count*/) { ::operator delete(values, kAlignment); }
  bool operator==(const AlignedAllocator&) const = default;
};

// A dense row-major matrix that owns its values. It converts implicitly to a view.
class Matrix {
 public:
  Matrix() = default;
  // Filled with zeros.
  Matrix(size_t row_count, size_t column_count)
      : row_count_(row_count), column_count_(column_count), values_(row_count * column_count) {}
  // 1 x row.size()
  explicit Matrix(std::span<const float> row)
      : row_count_(1), column_count_(row.size()), values_(row.begin(), row.end()) {}

  size_t get_row_count() const { return row_count_; }
  size_t get_column_count() const { return column_count_; }

  std::span<float> get_values() { return values_; }
  std::span<const float> get_values() const { return values_; }
  std::span<float> operator[](size_t row) {
    return get_values().subspan(row * column_count_, column_count_);
  }
  std::span<const float> operator[](size_t row) const {
    return get_values().subspan(row * column_count_, column_count_);
  }

  operator MatrixView() { return {values_.data(), get_mapping()}; }
  operator ConstMatrixView() const { return {values_.data(), get_mapping()}; }

 private:
  MatrixView::mapping_type get_mapping() const {
    // std::layout_stride requires positive strides, even for an empty matrix.
    return {MatrixView::extents_type(row_count_, column_count_),
            std::array{std::max<size_t>(column_count_, 1), size_t{1}}};
  }

  size_t row_count_ = 0;
  size_t column_count_ = 0;
  std::vector<float, AlignedAllocator<float>> values_;
};

inline ConstMatrixView transpose(ConstMatrixView matrix) {
  return {matrix.data_handle(),
          {ConstMatrixView::extents_type(matrix.extent(1), matrix.extent(0)),
           std::array{matrix.stride(1), matrix.stride(0)}}};
}

// MatrixView for a mutable matrix or view, and ConstMatrixView otherwise.
template <typename Source>
using ViewOf =
    std::conditional_t<std::is_convertible_v<Source&, MatrixView>, MatrixView, ConstMatrixView>;

// `source` is a Matrix or a view.
template <typename Source>
ViewOf<Source> submatrix(Source&& source, size_t first_row, size_t row_count, size_t first_column,
                         size_t column_count) {
  const ViewOf<Source> view = source;
  return {view.data_handle() + first_row * view.stride(0) + first_column * view.stride(1),
          {MatrixView::extents_type(row_count, column_count), view.mapping().strides()}};
}

template <typename Source>
ViewOf<Source> slice_rows(Source&& source, size_t first_row, size_t row_count) {
  const ViewOf<Source> view = source;
  return submatrix(view, first_row, row_count, 0, view.extent(1));
}

}  // namespace pga
