#include <ATen/Context.h>
#include <ATen/ops/randint.h>
#include <gtest/gtest.h>

#include "support/random_layers.h"
#include "tensor/simd.h"
#include "unit/nn/reference_check.h"

namespace pga::nn {
namespace {

Convolution make_random_filter(int outputs, int inputs, int side, int stride, int padding) {
  Convolution layer = make_random_convolution(outputs, inputs, side, Activation::kRelu);
  layer.stride = stride;
  layer.padding = padding;
  return layer;
}

// No map's side is a multiple of seven, the first layer has an odd number of inputs, some patches
// straddle the blocks of their GEMMs, and the batch is more than one strip of rows.
TEST(Convolutions, UnalignedShapesMatchTheReferenceOnEveryInstructionSet) {
  at::manual_seed(2);
  const Network full_network{
      .input_size = 75,
      .scale = {0.01, 0.02, 0.03},
      .offset = {-1, -2, -3},
      .layers = {make_random_filter(32, 3, 5, 2, 2), MaxPool{}, make_random_filter(64, 32, 3, 1, 1),
                 make_random_filter(80, 64, 3, 2, 1), MaxPool{.padding = 0},
                 make_random_filter(48, 80, 2, 2, 0), make_random_filter(400, 48, 2, 1, 0),
                 make_random_filter(16, 400, 1, 1, 0)},
      .allows_bfloat16_stem = true,
      .unquantized_layer_count = 3,
      .named_outputs = {{"stage1", 5}, {std::string(kPooledLayer), 8}}};
  const at::Tensor pixels = at::randint(256, {9, 75, 75, 3}, at::kByte);
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    for (const char* argument : {"c", "c:stage1/map"}) {
      expect_match_with_reference(
          truncate_network(full_network, parse_backbone_specs(argument).front()), pixels);
    }
    hwy::SetSupportedTargetsForTest(0);
  }
}

}  // namespace
}  // namespace pga::nn
