#include "train/solvers/kernel_pca.h"

#include <ATen/ops/linalg_eigh.h>

#include <algorithm>

#include "tensor/compute_device.h"
#include "tensor/matmul.h"
#include "train/solvers/cholesky.h"

namespace pga::train {
namespace {

constexpr float kMinEigenvalue = 0.5F;
constexpr float kComponentRegularization = 1;

}  // namespace

KernelPca::KernelPca(const TwoViewData& data, const TrainContext& context) : data_(data) {
  const Matrix& features = data.get_image_features();
  const Matrix scatter = matmul(transpose(features), features, {.result = Triangle::kLower});
  context.report_progress(0.5);
  run_single_threaded([&] {
    const auto [eigenvalues, eigenvectors] = at::linalg_eigh(wrap_as_tensor(scatter), "L");
    const std::span ascending = get_tensor_values(eigenvalues);
    // The largest component is always kept.
    const auto first = std::lower_bound(ascending.begin(), ascending.end() - 1, kMinEigenvalue);
    eigenvalues_.assign(first, ascending.end());
    components_ = Matrix(eigenvalues_.size(), features.get_column_count());
    wrap_as_tensor(components_).copy_(eigenvectors.t().slice(0, first - ascending.begin()));
  });
}

Matrix KernelPca::distill(const TwoViewSvms& teacher, const TwoViewSplit& split,
                          const TrainContext& context) const {
  const Matrix& features = data_.get_image_features();
  Matrix targets = teacher.predict(data_);
  for (float& target : targets.get_values()) target = std::clamp(target, 0.0F, 1.0F);
  for (const size_t row : split.labelled) {
    for (const int label : data_.get_row(row).labels) targets[label][row] = 1;
  }
  Matrix left_out(split.left_out.size(), features.get_column_count());
  for (size_t i = 0; i < split.left_out.size(); ++i) {
    const size_t row = split.left_out[i];
    std::ranges::copy(features[row], left_out[i].begin());
    for (size_t label = 0; label < targets.get_row_count(); ++label) targets[label][row] = 0;
  }

  // Over all rows the normal equations are diagonal. The left-out rows are then subtracted.
  Matrix gram(eigenvalues_.size(), eigenvalues_.size());
  for (size_t i = 0; i < eigenvalues_.size(); ++i) {
    gram[i][i] = eigenvalues_[i] + kComponentRegularization;
  }
  if (!split.left_out.empty()) {
    const Matrix projected = matmul(left_out, transpose(components_));
    matmul_into(transpose(projected), projected, gram,
                {.alpha = -1, .beta = 1, .result = Triangle::kLower});
  }
  invert_cholesky_factor(gram, context);
  const Matrix right_hand_side = matmul(components_, transpose(matmul(targets, features)));
  return matmul(transpose(solve_with_inverse_factor(gram, right_hand_side)), components_);
}

}  // namespace pga::train
