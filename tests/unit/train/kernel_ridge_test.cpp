#include "train/solvers/kernel_ridge.h"

#include <gtest/gtest.h>
#include <tbb/global_control.h>

#include <algorithm>
#include <numeric>

#include "support/expect_error.h"
#include "support/synthetic_tables.h"
#include "tensor/vector_ops.h"
#include "train/data/normalization.h"
#include "train/solvers/cholesky.h"

namespace pga::train {
namespace {

// Has enough rows for every triangular matmul to have several tiles.
class KernelRidge : public testing::Test {
 protected:
  static constexpr float kGamma = 1;
  static constexpr float kRegularization = 0.3F;

  ExactRidge fit_exact(const ExampleRefs& rows) const {
    const Matrix cosines = compute_gram_matrix(unpack_normalized(rows, center_));
    return {rows, 2, cosines, kGamma, kRegularization, {}};
  }

  // The estimate for label 0, with the first rows as landmarks.
  double compute_estimate(size_t row, const Matrix& coefficients) const {
    double sum = 0;
    for (size_t landmark = 0; landmark < coefficients.get_row_count(); ++landmark) {
      sum += coefficients[landmark][0] *
             model::evaluate_gaussian_kernel(dot(features_[row], features_[landmark]), kGamma);
    }
    return sum;
  }

  TrainingSet set_ = make_builder(make_noisy_table(900, {0.5, 0.2}, 0.5F, 1)).build(1);
  ExampleRefs rows_ = get_example_refs(set_);
  std::vector<float> center_ = compute_feature_mean(rows_, {});
  Matrix features_ = unpack_normalized(rows_, center_);
};

TEST_F(KernelRidge, SolvesTheSystemIndependentlyOfTheThreadCount) {
  const Matrix coefficients = fit_exact(rows_).get_coefficients();
  for (size_t row = 0; row < rows_.size(); row += 13) {
    EXPECT_NEAR(compute_estimate(row, coefficients) + kRegularization * coefficients[row][0],
                static_cast<double>(std::ranges::count(rows_[row]->labels, 0)), 1e-4);
  }
  const tbb::global_control one_thread(tbb::global_control::max_allowed_parallelism, 1);
  EXPECT_TRUE(std::ranges::equal(fit_exact(rows_).get_coefficients().get_values(),
                                 coefficients.get_values()));
}

TEST_F(KernelRidge, LeavingRowsOutEqualsRefitting) {
  const ExactRidge full_fit = fit_exact(rows_);
  for (const size_t kept_count : {899, 897, 450}) {
    std::vector<size_t> indices(rows_.size() - kept_count);
    std::ranges::iota(indices, kept_count);
    const ExactRidge refit = fit_exact({rows_.begin(), rows_.end() - std::ssize(indices)});
    const Matrix estimates = full_fit.predict_left_out(indices);
    for (size_t i = 0; i < indices.size(); i += 2) {
      EXPECT_NEAR(estimates[i][0], compute_estimate(indices[i], refit.get_coefficients()), 1e-4);
    }
  }
}

TEST_F(KernelRidge, LeavingRowsOutEqualsRefittingAtLowRank) {
  const model::KernelExpansion basis{
      .center = center_,
      .landmarks = unpack_normalized(std::span(rows_).first(400), center_),
      .gamma = kGamma};
  const ExampleRefs kept(rows_.begin(), rows_.begin() + 800);
  const ExampleRefs left_out(rows_.begin() + 800, rows_.end());
  const LowRankRidge full_fit(basis, rows_, 2, kRegularization, {});
  const Matrix estimates = full_fit.predict(rows_, full_fit.solve_without(left_out, {}), {});
  const Matrix refit = LowRankRidge(basis, kept, 2, kRegularization, {}).solve_without({}, {});
  for (size_t row = 0; row < rows_.size(); row += 13) {
    EXPECT_NEAR(estimates[row][0], compute_estimate(row, refit), 1e-3);
  }
}

TEST(Cholesky, RejectsAMatrixThatIsNotPositiveDefinite) {
  Matrix singular(2, 2);
  std::ranges::fill(singular.get_values(), 1.0F);
  EXPECT_TRUE(
      fails_with([&] { invert_cholesky_factor(singular, {}); }, "22000", "not positive definite"));
}

}  // namespace
}  // namespace pga::train
