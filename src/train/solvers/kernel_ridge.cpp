#include "train/solvers/kernel_ridge.h"

#include <algorithm>
#include <random>

#include "tensor/compute_device.h"
#include "tensor/matmul.h"
#include "train/data/normalization.h"
#include "train/solvers/cholesky.h"

namespace pga::train {
namespace {

constexpr float kLandmarkJitter = 0.01F;
constexpr float kRejectedTarget = -0.5F;
constexpr size_t kKernelBatchSize = 768;
// Bounds the number of floats in a model's landmarks and coefficients.
constexpr size_t kMaxExpansionValues = 32'000'000;

// y, as rows x labels.
Matrix make_targets(std::span<const Example* const> rows, size_t label_count) {
  Matrix targets(rows.size(), label_count);
  for (size_t row = 0; row < rows.size(); ++row) {
    for (const int label : rows[row]->labels) targets[row][label] = 1;
    for (const int label : rows[row]->rejected) targets[row][label] = kRejectedTarget;
  }
  return targets;
}

void apply_kernel(std::span<float> cosines, float gamma) {
  for (float& value : cosines) value = model::evaluate_gaussian_kernel(value, gamma);
}

// The inverse Cholesky factor of K + diagonal_shift I.
Matrix factorize_kernel_matrix(Matrix cosines, float gamma, float diagonal_shift,
                               const TrainContext& context) {
  for_each_block(cosines.get_row_count(), [&](size_t row) {
    apply_kernel(cosines[row].first(row + 1), gamma);
    cosines[row][row] += diagonal_shift;
  });
  invert_cholesky_factor(cosines, context);
  return cosines;
}

void for_each_row_batch(
    const ExampleRefs& rows, const TrainContext& context,
    const std::function<void(size_t first_row, std::span<const Example* const>)>& body) {
  for (size_t first = 0; first < rows.size(); first += kKernelBatchSize) {
    context.report_progress(static_cast<double>(first) / static_cast<double>(rows.size()));
    body(first, std::span(rows).subspan(first, std::min(kKernelBatchSize, rows.size() - first)));
  }
}

}  // namespace

ExampleRefs sample_landmarks(const ExampleRefs& rows, size_t label_count, size_t rank,
                             uint64_t seed) {
  const size_t max_count = kMaxExpansionValues / (rows.front()->features.size() + label_count);
  std::mt19937_64 random(seed);
  ExampleRefs landmarks;
  std::ranges::sample(rows, std::back_inserter(landmarks),
                      static_cast<int64_t>(std::clamp<size_t>(max_count, 1, rank)), random);
  return landmarks;
}

Matrix compute_gram_matrix(const Matrix& features) {
  return matmul(features, transpose(features), {.result = Triangle::kLower});
}

ExactRidge::ExactRidge(const ExampleRefs& rows, size_t label_count, const Matrix& cosines,
                       float gamma, float regularization, const TrainContext& context)
    : targets_(make_targets(rows, label_count)),
      inverse_factor_(factorize_kernel_matrix(cosines, gamma, regularization, context)),
      inverse_diagonal_(rows.size()),
      coefficients_(solve_with_inverse_factor(inverse_factor_, targets_)) {
  for (size_t row = 0; row < rows.size(); ++row) {
    const std::span values = inverse_factor_[row];
#pragma omp simd
    for (size_t i = 0; i < row + 1; ++i) inverse_diagonal_[i] += values[i] * values[i];
  }
}

// With B = (K + lambda I)^-1 and g the indices, the left-out residuals are (B_gg)^-1 a_g.
Matrix ExactRidge::predict_left_out(std::span<const size_t> indices) const {
  Matrix residuals(indices.size(), targets_.get_column_count());
  for (size_t i = 0; i < indices.size(); ++i) {
    std::ranges::copy(coefficients_[indices[i]], residuals[i].begin());
  }
  if (indices.size() == 1) {
    for (float& residual : residuals.get_values()) residual /= inverse_diagonal_[indices.front()];
  } else {
    Matrix columns(inverse_factor_.get_row_count(), indices.size());
    for (size_t row = 0; row < columns.get_row_count(); ++row) {
      for (size_t i = 0; i < indices.size(); ++i) {
        columns[row][i] = inverse_factor_[row][indices[i]];
      }
    }
    Matrix block = matmul(transpose(columns), columns, {.result = Triangle::kLower});
    invert_cholesky_factor(block, {});
    residuals = solve_with_inverse_factor(block, residuals);
  }
  for (size_t i = 0; i < indices.size(); ++i) {
    std::ranges::transform(targets_[indices[i]], residuals[i], residuals[i].begin(), std::minus());
  }
  return residuals;
}

NystromMap::NystromMap(const model::KernelExpansion& basis, const TrainContext& context)
    : basis_(basis),
      whitening_(factorize_kernel_matrix(compute_gram_matrix(basis.landmarks), basis.gamma,
                                         kLandmarkJitter, context)) {}

Matrix NystromMap::compute_kernel_matrix(std::span<const Example* const> rows) const {
  Matrix values = matmul(unpack_normalized(rows, basis_.center), transpose(basis_.landmarks));
  for_each_block(values.get_row_count(),
                 [&](size_t row) { apply_kernel(values[row], basis_.gamma); });
  return values;
}

void NystromMap::for_each_batch(
    const ExampleRefs& rows,
    const std::function<void(size_t first_row, const Matrix& features)>& consume,
    const TrainContext& context) const {
  for_each_row_batch(rows, context, [&](size_t first_row, std::span<const Example* const> batch) {
    consume(first_row, matmul(compute_kernel_matrix(batch), transpose(whitening_),
                              {.right = Triangle::kUpper}));
  });
}

Matrix NystromMap::compute_coefficients(ConstMatrixView weights) const {
  return matmul(transpose(whitening_), weights, {.left = Triangle::kUpper});
}

LowRankRidge::LowRankRidge(const model::KernelExpansion& basis, const ExampleRefs& rows,
                           size_t label_count, float regularization, const TrainContext& context)
    : feature_map_(basis, context.subrange(0, 0.1)) {
  const size_t rank = basis.landmarks.get_row_count();
  equations_ = {Matrix(rank, rank), Matrix(rank, label_count)};
  accumulate_rows(rows, 1, equations_, context.subrange(0.1, 1));
  for (size_t i = 0; i < rank; ++i) equations_.gram[i][i] += regularization;
}

Matrix LowRankRidge::solve_without(const ExampleRefs& left_out, const TrainContext& context) const {
  NormalEquations equations = equations_;
  accumulate_rows(left_out, -1, equations, context.subrange(0, 0.7));
  invert_cholesky_factor(equations.gram, context.subrange(0.7, 1));
  return feature_map_.compute_coefficients(
      solve_with_inverse_factor(equations.gram, equations.right_hand_side));
}

Matrix LowRankRidge::predict(const ExampleRefs& rows, const Matrix& coefficients,
                             const TrainContext& context) const {
  Matrix estimates(rows.size(), coefficients.get_column_count());
  for_each_row_batch(rows, context, [&](size_t first_row, std::span<const Example* const> batch) {
    matmul_into(feature_map_.compute_kernel_matrix(batch), coefficients,
                slice_rows(estimates, first_row, batch.size()));
  });
  return estimates;
}

void LowRankRidge::accumulate_rows(const ExampleRefs& rows, float weight,
                                   NormalEquations& equations, const TrainContext& context) const {
  const size_t label_count = equations.right_hand_side.get_column_count();
  const auto accumulate_batch = [&](size_t first_row, const Matrix& features) {
    const std::span batch = std::span(rows).subspan(first_row, features.get_row_count());
    matmul_into(transpose(features), features, equations.gram,
                {.alpha = weight, .beta = 1, .result = Triangle::kLower});
    matmul_into(transpose(features), make_targets(batch, label_count), equations.right_hand_side,
                {.alpha = weight, .beta = 1});
  };
  feature_map_.for_each_batch(rows, accumulate_batch, context);
}

}  // namespace pga::train
