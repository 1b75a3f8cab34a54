#include "tensor/matmul.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <random>

namespace pga {
namespace {

// Small integers, so that all sums are exact.
Matrix make_integer_matrix(size_t row_count, size_t column_count, std::mt19937& random) {
  Matrix matrix(row_count, column_count);
  for (float& value : matrix.get_values()) value = static_cast<float>(random() % 9) - 4;
  return matrix;
}

TEST(Matmul, MultipliesSubmatricesInEveryLayout) {
  std::mt19937 random(1);
  const auto make_operand = [&](Matrix& storage, size_t row_count, size_t column_count,
                                bool is_transposed) {
    if (is_transposed) std::swap(row_count, column_count);
    storage = make_integer_matrix(row_count + 1, column_count + 3, random);
    const ConstMatrixView view = submatrix(storage, 1, row_count, 2, column_count);
    return is_transposed ? transpose(view) : view;
  };
  using Sizes = std::array<size_t, 3>;
  for (const auto [row_count, inner_count, column_count] :
       {Sizes{3, 5, 2}, {130, 70, 150}, {260, 4100, 1}, {1, 4100, 260}}) {
    for (const int layout : {0, 1, 2, 3}) {
      Matrix left_storage;
      Matrix right_storage;
      const auto left = make_operand(left_storage, row_count, inner_count, layout % 2 == 1);
      const auto right = make_operand(right_storage, inner_count, column_count, layout / 2 == 1);
      const Matrix initial = make_integer_matrix(row_count + 1, column_count + 3, random);
      Matrix result = initial;
      matmul_into(left, right, submatrix(result, 1, row_count, 2, column_count),
                  {.alpha = -2, .beta = 1});
      for (size_t cell = 0; cell < row_count * column_count; cell += 7) {
        const size_t row = cell / column_count;
        const size_t column = cell % column_count;
        float expected = initial[row + 1][column + 2];
        for (size_t i = 0; i < inner_count; ++i) expected -= 2 * left[row, i] * right[i, column];
        ASSERT_EQ(result[row + 1][column + 2], expected) << row_count << " rows, layout " << layout;
      }
    }
  }
}

// Both strides of a single column are 1, so they do not show whether it is transposed.
TEST(Matmul, MultipliesASingleColumnAndItsTranspose) {
  Matrix column(3, 1);
  std::ranges::copy(std::array{1.0F, 2.0F, 3.0F}, column.get_values().begin());
  EXPECT_EQ(matmul(transpose(column), column)[0][0], 14);
  EXPECT_TRUE(std::ranges::equal(matmul(column, transpose(column)).get_values(),
                                 std::array<float, 9>{1, 2, 3, 2, 4, 6, 3, 6, 9}));
}

TEST(Matmul, TriangularOptionsDoNotChangeTheResult) {
  constexpr size_t kSize = kMaxMatmulTileSize + 20;
  std::mt19937 random(1);
  const Matrix full = make_integer_matrix(kSize, kSize, random);
  Matrix lower = make_integer_matrix(kSize, kSize, random);
  for (size_t row = 0; row < kSize; ++row) std::ranges::fill(lower[row].subspan(row + 1), 0.0F);
  const auto matches_full_matmul = [](ConstMatrixView left, ConstMatrixView right,
                                      const MatmulOptions& options) {
    return std::ranges::equal(matmul(left, right, options).get_values(),
                              matmul(left, right).get_values());
  };
  EXPECT_TRUE(matches_full_matmul(lower, full, {.left = Triangle::kLower}));
  EXPECT_TRUE(matches_full_matmul(transpose(lower), full, {.left = Triangle::kUpper}));
  EXPECT_TRUE(matches_full_matmul(full, lower, {.right = Triangle::kLower}));
  EXPECT_TRUE(matches_full_matmul(full, transpose(lower), {.right = Triangle::kUpper}));
  EXPECT_TRUE(matches_full_matmul(lower, lower, {.result = Triangle::kLower}));
  EXPECT_TRUE(
      matches_full_matmul(transpose(lower), transpose(lower), {.result = Triangle::kUpper}));
}

}  // namespace
}  // namespace pga
