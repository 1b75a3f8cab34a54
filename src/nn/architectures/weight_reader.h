#pragma once

#include <functional>
#include <set>

#include "nn/network.h"

namespace pga::nn {

// Reads tensors by name, as float32. A missing or unused tensor is a std::invalid_argument.
class WeightReader {
 public:
  explicit WeightReader(const Safetensors& file) : file_(file) {}

  bool contains(const std::string& name) const { return file_.contains(name); }
  at::Tensor read_tensor(const std::string& name);

  // These read NAME.weight and NAME.bias. A linear layer becomes a 1 x 1 convolution.
  LayerNorm read_layer_norm(const std::string& name);
  Convolution read_convolution(const std::string& name, int stride = 1, int padding = 0,
                               Activation activation = Activation::kNone);

  // Without this check, a variant of the architecture with more parts would silently give wrong
  // features.
  void check_all_read(std::initializer_list<std::string_view> ignored_prefixes) const;

 private:
  const Safetensors& file_;
  std::set<std::string> read_names_;
};

// Calls `read`, and reports its std::logic_error or c10::Error as a mismatch between the weights
// and the architecture.
void read_weights(const Manifest& manifest, const Safetensors& file,
                  const std::function<void(WeightReader&)>& read);

// `weight` is [outputs, inputs].
Convolution make_linear(const at::Tensor& weight, const at::Tensor& bias);

// Folds a multiplication of each output channel by its element of `scales` into the convolution.
void fold_output_scales(Convolution& convolution, const at::Tensor& scales);

}  // namespace pga::nn
