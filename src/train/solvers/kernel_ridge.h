#pragma once

// Kernel ridge regression. With k the Gaussian kernel, y_il = 1 for a row's labels, -0.5 for its
// rejections and 0 otherwise, and f_l(x) = sum_j a_jl k(x, z_j) over the landmarks z_j, it
// minimizes for each label
//
//   sum_i (y_il - f_l(x_i))^2 + lambda a_l^T K a_l,   where K_jk = k(z_j, z_k).

#include <cstdint>
#include <functional>
#include <span>

#include "model/heads/kernel_head.h"
#include "tensor/matrix.h"
#include "train/data/training_set.h"
#include "train/train_context.h"

namespace pga::train {

// The exact solution, in which every row is a landmark: a = (K + lambda I)^-1 y.
class ExactRidge {
 public:
  // `cosines` is the Gram matrix of the rows' normalized features. Only its lower triangle is read.
  ExactRidge(const ExampleRefs& rows, size_t label_count, const Matrix& cosines, float gamma,
             float regularization, const TrainContext& context);

  // rows x labels
  const Matrix& get_coefficients() const { return coefficients_; }

  // The estimates (indices x labels) for the rows at `indices` from a fit without those rows, in
  // closed form.
  Matrix predict_left_out(std::span<const size_t> indices) const;

 private:
  Matrix targets_;
  Matrix inverse_factor_;
  std::vector<float> inverse_diagonal_;  // Of (K + lambda I)^-1.
  Matrix coefficients_;
};

// Nyström's method: maps a row to one feature per landmark, such that the dot product of two rows'
// features approximates their kernel. 0.01 is added to K's diagonal, since landmarks may coincide.
class NystromMap {
 public:
  // `basis` must outlive this. Its coefficients are not read.
  NystromMap(const model::KernelExpansion& basis, const TrainContext& context);

  // rows x landmarks
  Matrix compute_kernel_matrix(std::span<const Example* const> rows) const;

  // Calls `consume` with the features of consecutive batches of rows, and the index of each batch's
  // first row.
  void for_each_batch(const ExampleRefs& rows,
                      const std::function<void(size_t first_row, const Matrix& features)>& consume,
                      const TrainContext& context) const;

  // Converts linear `weights` on the features to the coefficients of the equivalent kernel
  // expansion. Both are landmarks x labels.
  Matrix compute_coefficients(ConstMatrixView weights) const;

 private:
  const model::KernelExpansion& basis_;
  Matrix whitening_;  // The inverse Cholesky factor of K.
};

// The solution for any number of rows on fewer landmarks. Its memory use depends only on the
// landmark count.
class LowRankRidge {
 public:
  // `basis` must outlive this. Its coefficients are not read.
  LowRankRidge(const model::KernelExpansion& basis, const ExampleRefs& rows, size_t label_count,
               float regularization, const TrainContext& context);

  // The coefficients (landmarks x labels) of a fit without `left_out`, a possibly empty subset of
  // the rows.
  Matrix solve_without(const ExampleRefs& left_out, const TrainContext& context) const;

  // rows x labels
  Matrix predict(const ExampleRefs& rows, const Matrix& coefficients,
                 const TrainContext& context) const;

 private:
  // For the Nyström features, in which K is the identity.
  struct NormalEquations {
    Matrix gram;
    Matrix right_hand_side;
  };

  void accumulate_rows(const ExampleRefs& rows, float weight, NormalEquations& equations,
                       const TrainContext& context) const;

  NystromMap feature_map_;
  NormalEquations equations_;
};

// A random sample of at most `rank` rows, or fewer if the model would be too large.
ExampleRefs sample_landmarks(const ExampleRefs& rows, size_t label_count, size_t rank,
                             uint64_t seed);

// The lower triangle of features * features^T.
Matrix compute_gram_matrix(const Matrix& features);

}  // namespace pga::train
