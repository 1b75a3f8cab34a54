#include "model/encoders/convolutional_encoder.h"

#include <ATen/ops/adaptive_avg_pool2d.h>

#include <algorithm>
#include <array>

#include "common/text.h"
#include "spec/train_options.h"
#include "tensor/compute_device.h"
#include "tensor/torch_interop.h"

namespace pga::model {
namespace {

constexpr const char* kKernelBiasesTensor = "convolution.biases";
// The patch side, the cells per side, and 1 for ReLU or 0 for the sigmoid.
constexpr const char* kConvolutionSettingsTensor = "convolution.settings";

}  // namespace

at::Tensor compute_activations(const at::Tensor& inputs, const at::Tensor& weights,
                               const at::Tensor& biases, bool is_relu) {
  const at::Tensor preactivations = run_onednn_matmul(inputs, weights.t()).add_(biases);
  return is_relu ? preactivations.relu_() : preactivations.sigmoid_();
}

std::unique_ptr<Encoder> ConvolutionalEncoder::load(TensorMap& tensors,
                                                    FeatureMapShape input_shape) {
  const std::vector<float> settings = load_vector(tensors, kConvolutionSettingsTensor, 3);
  const auto get_setting = [&](size_t index, int min, int max) {
    return to_checked_integer(settings[index], min, max, kConvolutionSettingsTensor);
  };
  auto encoder = std::make_unique<ConvolutionalEncoder>();
  encoder->grid = {input_shape, get_setting(0, 1, std::min(kMaxPatch, input_shape.side)), kStride};
  encoder->cells_per_side = get_setting(1, 1, kMaxCells);
  encoder->is_relu = get_setting(2, 0, 1) == 1;
  encoder->kernels =
      load_matrix(tensors, kKernelsTensor, std::nullopt, encoder->grid.get_patch_size());
  const size_t kernel_count = encoder->kernels.get_row_count();
  encoder->biases = load_matrix(tensors, kKernelBiasesTensor, 1, kernel_count);
  if (kernel_count > kMaxKernels) {
    throw_invalid_model(format_text(R"(tensor "{}" has {} kernels, expected at most {})",
                                    kKernelsTensor, kernel_count, kMaxKernels));
  }
  return encoder;
}

std::vector<float> ConvolutionalEncoder::encode(std::span<const float> feature_map) const {
  const auto side = static_cast<int64_t>(grid.get_patches_per_side());
  std::vector<float> code;
  run_single_threaded([&] {
    const at::Tensor responses =
        compute_activations(wrap_as_tensor(grid.extract_patches(feature_map)),
                            wrap_as_tensor(kernels), wrap_as_tensor(biases), is_relu);
    const at::Tensor pooled =
        at::adaptive_avg_pool2d(responses.view({1, side, side, -1}).permute({0, 3, 1, 2}),
                                {cells_per_side, cells_per_side})
            .contiguous()
            .sqrt_();
    code.assign_range(get_tensor_values(pooled));
  });
  return code;
}

void ConvolutionalEncoder::save(TensorMap& tensors) const {
  tensors[kKernelsTensor] = kernels;
  tensors[kKernelBiasesTensor] = biases;
  tensors[kConvolutionSettingsTensor] =
      Matrix(std::array{static_cast<float>(grid.patch_side), static_cast<float>(cells_per_side),
                        is_relu ? 1.0F : 0.0F});
}

}  // namespace pga::model
