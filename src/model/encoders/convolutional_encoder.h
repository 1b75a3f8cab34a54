#pragma once

#include <ATen/core/Tensor.h>

#include "model/encoders/encoder.h"
#include "model/encoders/patch_grid.h"

namespace pga::model {

// f(inputs weights^T + biases), where f is ReLU or the sigmoid. `inputs` is rows x inputs, and
// `weights` is units x inputs. Call it within for_each_block.
at::Tensor compute_activations(const at::Tensor& inputs, const at::Tensor& weights,
                               const at::Tensor& biases, bool is_relu);

// One strided convolution with an activation. The code is the square root of each kernel's mean
// response in each cell of a grid.
struct ConvolutionalEncoder final : Encoder {
  static constexpr const char* kKernelsTensor = "convolution.kernels";
  static constexpr int kStride = 2;

  static std::unique_ptr<Encoder> load(TensorMap& tensors, FeatureMapShape input_shape);

  FeatureMapShape get_input_shape() const override { return grid.shape; }
  size_t get_code_size() const override {
    return kernels.get_row_count() * cells_per_side * cells_per_side;
  }
  std::vector<float> encode(std::span<const float> feature_map) const override;
  void save(TensorMap& tensors) const override;

  PatchGrid grid;
  int cells_per_side = 0;
  bool is_relu = true;
  Matrix kernels;  // kernels x patch size
  Matrix biases;   // 1 x kernels
};

}  // namespace pga::model
