#include "nn/architectures/weight_reader.h"

#include <algorithm>
#include <stdexcept>

#include "common/error.h"
#include "common/text.h"
#include "tensor/torch_error.h"

namespace pga::nn {

at::Tensor WeightReader::read_tensor(const std::string& name) {
  if (!contains(name)) throw std::invalid_argument("there is no tensor " + quote_name(name));
  read_names_.insert(name);
  return file_.tensors.at(name).to(at::kFloat);
}

LayerNorm WeightReader::read_layer_norm(const std::string& name) {
  return {read_tensor(name + ".weight"), read_tensor(name + ".bias")};
}

Convolution WeightReader::read_convolution(const std::string& name, int stride, int padding,
                                           Activation activation) {
  at::Tensor weight = read_tensor(name + ".weight");
  if (weight.dim() == 2) weight = make_linear(weight, {}).weight;
  return {weight, read_tensor(name + ".bias"), stride, padding, activation};
}

void WeightReader::check_all_read(std::initializer_list<std::string_view> ignored_prefixes) const {
  for (const auto& entry : file_.tensors) {
    const std::string& name = entry.first;
    const bool is_expected = read_names_.contains(name) ||
                             read_names_.contains(name.substr(0, name.rfind('.')) + ".weight") ||
                             std::ranges::any_of(ignored_prefixes, [&](auto prefix) {
                               return name.starts_with(prefix);
                             });
    if (!is_expected) throw std::invalid_argument("unexpected tensor " + quote_name(name));
  }
}

void read_weights(const Manifest& manifest, const Safetensors& file,
                  const std::function<void(WeightReader&)>& read) {
  const auto throw_mismatch = [&](const std::string& cause) {
    throw Error(sqlstate::kNotInPrerequisiteState,
                "the weights of backbone " + quote_name(manifest.name) +
                    " do not fit architecture " + quote_name(manifest.architecture) + ": " + cause,
                "Check its manifest against docs/reference/backbones.md.");
  };
  try {
    WeightReader reader(file);
    read(reader);
  } catch (const std::logic_error& error) {
    throw_mismatch(error.what());
  } catch (const c10::Error& error) {
    if (is_cpu_out_of_memory(error)) throw;
    throw_mismatch(error.what_without_backtrace());
  }
}

Convolution make_linear(const at::Tensor& weight, const at::Tensor& bias) {
  return {weight.unsqueeze(2).unsqueeze(3), bias};
}

void fold_output_scales(Convolution& convolution, const at::Tensor& scales) {
  convolution.weight = convolution.weight.mul(scales.view({-1, 1, 1, 1}));
  convolution.bias = convolution.bias.mul(scales);
}

}  // namespace pga::nn
