#include "nn/cpu/kernels/layer_kernels.h"

#include <gtest/gtest.h>
#include <hwy/highway.h>

#include <bit>
#include <cmath>
#include <numeric>
#include <random>
#include <valarray>
#include <vector>

#include "nn/cpu/gemm/gemm.h"
#include "nn/cpu/gemm/quantized_weights.h"
#include "nn/cpu/kernels/attention_kernels.h"

namespace pga::nn {
namespace {

// Runs each test on every instruction set that this CPU has.
class CpuKernels : public testing::TestWithParam<int64_t> {
 protected:
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }

  std::vector<float> make_noise(size_t count) {
    std::vector<float> values(count);
    for (float& value : values) value = std::normal_distribution<float>()(random_);
    return values;
  }

  std::mt19937 random_{7};
};

TEST_P(CpuKernels, GeluIsWithinItsStatedError) {
  std::vector<float> inputs(4096);
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = static_cast<float>(i) / 128 - 16;
  inputs.front() = -1e6;
  std::vector<float> outputs = inputs;
  const std::vector<float> zeros(512);
  for (const auto& [first, rows] : {std::pair{0, kStripRows}, {kStripRows, 1}}) {
    apply_epilogue({.rows = rows,
                    .columns = 512,
                    .sums = &inputs[first * 512],
                    .bias = zeros.data(),
                    .output = &outputs[first * 512],
                    .stride = 512,
                    .activation = Activation::kGelu});
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    ASSERT_NEAR(outputs[i], inputs[i] * std::erfc(-inputs[i] / std::sqrt(2)) / 2, 2e-4);
  }
}

TEST_P(CpuKernels, DepthwiseMatchesItsDefinitionAtEveryEdge) {
  constexpr int kChannels = 32;
  for (const int side : {7, 21}) {
    const auto map = make_noise(side * side * kChannels);
    const auto weights = make_noise(49 * kChannels);
    const auto bias = make_noise(kChannels);
    std::vector<float> output(map.size());
    for (const auto& [first, rows] : {std::pair{0, 2}, {2, side - 2}}) {
      convolve_depthwise({map.data(), side, kChannels, first, rows, weights.data(), bias.data(),
                          &output[first * side * kChannels]},
                         0, kChannels);
    }
    for (int i = 0; i < side * side * kChannels; ++i) {
      const int channel = i % kChannels;
      float expected = bias[channel];
      for (int tap = 0; tap < 49; ++tap) {
        const int v = i / kChannels / side + tap / 7 - 3;
        const int u = i / kChannels % side + tap % 7 - 3;
        if (v < 0 || v >= side || u < 0 || u >= side) continue;
        expected += map[(v * side + u) * kChannels + channel] *
                    weights[(channel / 16 * 49 + tap) * 16 + channel % 16];
      }
      ASSERT_NEAR(output[i], expected, 1e-4);
    }
  }
}

TEST_P(CpuKernels, Bfloat16RoundsToNearestEven) {
  constexpr int kRows = 20;
  constexpr int kColumns = 37;
  constexpr int kStride = 48;
  const auto values = make_noise(kRows * kColumns);
  std::vector<uint16_t> rounded(kRows * kStride);
  round_to_bfloat16(values.data(), kRows, kColumns, kColumns, rounded.data(), kStride);
  for (size_t i = 0; i < rounded.size(); ++i) {
    const size_t column = i % kStride;
    const auto bits =
        std::bit_cast<uint32_t>(column < kColumns ? values[i / kStride * kColumns + column] : 0.0F);
    ASSERT_EQ(rounded[i], (bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
  }
}

TEST_P(CpuKernels, LayerNormMatchesItsDefinition) {
  constexpr int kChannels = 48;
  const auto pixels = make_noise(9 * kChannels);
  const auto weight = make_noise(kChannels);
  const auto bias = make_noise(kChannels);
  auto result = pixels;
  apply_layer_norm(result.data(), 9, kChannels, weight.data(), bias.data(), 0);
  for (size_t first = 0; first < pixels.size(); first += kChannels) {
    const std::valarray<float> pixel(&pixels[first], kChannels);
    const std::valarray<float> centered = pixel - pixel.sum() / kChannels;
    const float deviation = std::sqrt((centered * centered).sum() / kChannels);
    for (int c = 0; c < kChannels; ++c) {
      ASSERT_NEAR(result[first + c], centered[c] / deviation * weight[c] + bias[c], 1e-4);
    }
  }
}

TEST_P(CpuKernels, AttentionMatchesItsDefinition) {
  constexpr int kStride = 3 * kHeadDimension + 16;
  for (const auto& [token_count, query_scale] :
       {std::pair{6, 1.0F}, {17, 100.0F}, {83, 3.0F}, {65, 1.0F}}) {
    auto rows = make_noise(token_count * kStride);
    for (int i = 0; i < token_count * kHeadDimension; ++i) {
      rows[i / kHeadDimension * kStride + i % kHeadDimension] *= query_scale;
    }
    const float* const keys = &rows[kHeadDimension];
    const float* const values = &rows[2 * kHeadDimension];
    std::vector<float> output(token_count * kHeadDimension);
    std::vector<float> bfloat16_output = output;
    compute_attention(
        {token_count, rows.data(), keys, values, kStride, output.data(), kHeadDimension});
    compute_attention({token_count, rows.data(), keys, values, kStride, bfloat16_output.data(),
                       kHeadDimension, true});
    for (int token = 0; token < token_count; ++token) {
      const float* const query = &rows[token * kStride];
      std::valarray<double> weights(token_count);
      for (int i = 0; i < token_count; ++i) {
        weights[i] = std::inner_product(query, query + kHeadDimension, keys + i * kStride, 0.0) / 8;
      }
      weights = std::exp(weights - weights.max());
      for (int c = 0; c < kHeadDimension; ++c) {
        double expected = 0;
        for (int i = 0; i < token_count; ++i) expected += weights[i] * values[i * kStride + c];
        ASSERT_NEAR(output[token * kHeadDimension + c], expected / weights.sum(), 2e-4);
        // bfloat16 rounds a score in proportion to its size.
        ASSERT_NEAR(bfloat16_output[token * kHeadDimension + c], expected / weights.sum(),
                    0.02 * query_scale);
      }
    }
  }
}

// Equal weights and inputs of 255 are the worst case for an int16 accumulator.
TEST_P(CpuKernels, Int8MicrokernelsAreExactForExtremeValues) {
  for (const GemmShape shape :
       {GemmShape{1, 16, 16}, {6, 96, 48}, {7, 32, 80}, {7, 384, 32}, {7, 384, 96}, {49, 64, 96}}) {
    auto weights = make_noise(shape.outputs * shape.inputs);
    std::fill_n(weights.begin(), shape.inputs, 1.0F);
    std::fill_n(weights.begin() + shape.inputs, shape.inputs, -1.0F);
    std::vector<uint8_t> rows(shape.rows * shape.inputs, 255);
    std::generate(rows.begin() + shape.inputs, rows.end(), std::ref(random_));
    const auto expect_exact_sums = [&](bool for_int16_accumulation, const auto& make_microkernel) {
      const QuantizedWeights quantized(shape, weights.data(), shape.inputs, for_int16_accumulation);
      std::vector<int32_t> sums(shape.rows * shape.outputs);
      make_microkernel(shape, quantized.values.data())->multiply(rows.data(), sums.data(), {});
      for (size_t i = 0; i < sums.size(); ++i) {
        const uint8_t* row = &rows[i / shape.outputs * shape.inputs];
        ASSERT_EQ(sums[i],
                  std::inner_product(row, row + shape.inputs,
                                     &quantized.values[i % shape.outputs * shape.inputs], 0));
      }
    };
    expect_exact_sums(true, make_int16_microkernel);
    if (shape.rows == kStripRows)
      expect_exact_sums(false,
                        [](auto... arguments) { return make_dot_microkernel(arguments...); });
    expect_exact_sums(select_gemm_config(Precision::kInt8).microkernel != MicrokernelType::kOneDnn,
                      [](auto... arguments) { return make_onednn_microkernel(arguments...); });
  }
}

TEST_P(CpuKernels, TwoChainedGemmsMatchTheirDefinition) {
  constexpr int kRows = 14;
  constexpr int kOuter = 400;  // Five blocks of 80.
  constexpr int kInner = 768;
  const auto apply_linear = [](const auto& input, const auto& weights,
                               const std::vector<float>& bias) {
    std::vector<float> output;
    const size_t inputs = input.size() / kRows;
    for (size_t i = 0; i < kRows * bias.size(); ++i) {
      const float* row = &input[i / bias.size() * inputs];
      output.push_back(std::inner_product(row, row + inputs, &weights[i % bias.size() * inputs],
                                          bias[i % bias.size()]));
    }
    return output;
  };
  auto input = make_noise(kRows * kOuter);
  std::fill_n(input.begin(), kOuter, 3.0F);  // A constant row.
  const auto first = make_noise(kInner * kOuter);
  const auto second = make_noise(kOuter * kInner);
  const auto first_bias = make_noise(kInner);
  const auto second_bias = make_noise(kOuter);
  auto hidden = apply_linear(input, first, first_bias);
  for (float& value : hidden) value = std::max(value, 0.0F);
  const std::valarray<float> expected =
      std::valarray<float>(apply_linear(hidden, second, second_bias).data(), input.size()) +
      std::valarray<float>(input.data(), input.size());

  for (const auto& [precision, tolerance] :
       {std::pair{Precision::kFloat32, 1e-5}, {Precision::kInt8, 0.03}}) {
    const Gemm expand({kRows, kOuter, kInner}, first.data(), first_bias, Activation::kRelu,
                      select_gemm_config(precision));
    const Gemm project({kRows, kInner, kOuter}, second.data(), second_bias, Activation::kNone,
                       select_gemm_config(precision));
    GemmInput outer;
    GemmInput inner;
    expand.reshape_input(outer);
    project.reshape_input(inner);
    outer.set_rows(0, kRows, input.data());
    expand.run(outer, inner);
    std::valarray<float> error(input.size());
    project.run(inner, input.data(), &error[0]);
    error -= expected;
    EXPECT_LT(std::sqrt((error * error).sum() / (expected * expected).sum()), tolerance);
  }
}

INSTANTIATE_TEST_SUITE_P(Backbone, CpuKernels,
                         testing::ValuesIn(hwy::SupportedAndGeneratedTargets()));

}  // namespace
}  // namespace pga::nn
