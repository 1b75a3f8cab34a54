#pragma once

// Executes layers with LibTorch's operators, on any device. Activations are contiguous
// [image, row, column, channel] tensors; a feature map with a class token has one row.

#include <functional>
#include <span>

#include "nn/network.h"

namespace pga::nn {

at::Tensor run_layer(const Layer& layer, const at::Tensor& x);

// Returns a deep copy, with weights in the memory format in which run_layer is fastest.
Layer copy_layer(Layer layer, at::TensorOptions options);

// A forward function that owns a copy of its weights.
using TorchStep = std::function<at::Tensor(const at::Tensor&)>;

// The step converts uint8 pixels to the first layer's input.
TorchStep make_normalization_step(const Network& network, at::TensorOptions options);

TorchStep make_torch_step(const Layer& layer, at::TensorOptions options);

// Returns [image, feature].
at::Tensor run_steps(std::span<const TorchStep> steps, at::Tensor pixels);

// In float32 on the CPU: the reference against which the optimized executors are tested.
at::Tensor compute_reference_features(const Network& network, const at::Tensor& pixels);

}  // namespace pga::nn
