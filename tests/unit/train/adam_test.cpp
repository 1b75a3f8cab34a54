#include "train/solvers/adam.h"

#include <ATen/ops/allclose.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros.h>
#include <gtest/gtest.h>

namespace pga::train {
namespace {

at::Tensor make_two_by_two(const std::vector<float>& values) {
  return at::tensor(values).view({2, 2});
}

TEST(Adam, AConstantGradientGivesStepsOfTheScaledLearningRate) {
  const at::Tensor weights = at::zeros({2, 2});
  Adam optimizer(weights, {});
  for (int step = 0; step < 3; ++step) {
    optimizer.step(make_two_by_two({3, -4, 0.01F, 0}), 0.1, at::tensor({1.0F, 2.0F}));
  }
  EXPECT_TRUE(at::allclose(weights, make_two_by_two({-0.3F, 0.6F, -0.3F, 0}), 1e-4));
}

TEST(Adam, RowWiseStepsFollowTheNormalizedGradientOfEachRow) {
  const at::Tensor weights = at::zeros({2, 2});
  Adam(weights, {.beta1 = 0.5, .is_row_wise = true}).step(make_two_by_two({3, -4, 0.01F, 0}), 2);
  EXPECT_TRUE(at::allclose(weights, make_two_by_two({-0.6F, 0.8F, -1, 0}), 1e-4));
}

}  // namespace
}  // namespace pga::train
