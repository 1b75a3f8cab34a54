#include "model/heads/dense_head.h"

#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/where.h>

#include <string>

#include "common/text.h"
#include "tensor/torch_interop.h"

namespace pga::model {
namespace {

constexpr const char* kCenterTensor = "head.centre";

std::string get_weights_name(size_t layer_index) {
  return format_text("head.{}.weights", layer_index);
}

std::string get_biases_name(size_t layer_index) {
  return format_text("head.{}.biases", layer_index);
}

}  // namespace

std::unique_ptr<Head> DenseHead::load(ModelFile& file, size_t label_count) {
  TensorMap& tensors = file.tensors;
  DenseNetwork network{.center = load_vector(tensors, kCenterTensor, std::nullopt)};
  size_t input_count = network.center.size();
  for (bool is_last = false; !is_last;) {
    const size_t index = network.layers.size();
    is_last = !tensors.contains(get_weights_name(index + 1));
    std::vector<float> biases = load_vector(tensors, get_biases_name(index),
                                            is_last ? std::optional(label_count) : std::nullopt);
    Matrix weights = load_matrix(tensors, get_weights_name(index), biases.size(), input_count);
    input_count = biases.size();
    network.layers.push_back({std::move(weights), std::move(biases)});
  }
  return std::make_unique<DenseHead>(std::move(network), Calibration::load(tensors, label_count));
}

std::vector<float> DenseHead::predict(std::span<const float> features) const {
  std::vector<float> scores = network_.compute_margins(features);
  calibration_.apply(scores);
  return scores;
}

DeviceHead DenseHead::create_device_head(c10::Device device) const {
  std::vector<std::pair<at::Tensor, at::Tensor>> layers;
  layers.reserve(network_.layers.size());
  for (const LinearLayer& layer : network_.layers) {
    layers.emplace_back(
        copy_to_device(device, layer.weights.get_values()).view({std::ssize(layer.biases), -1}),
        copy_to_device(device, layer.biases));
  }
  return
      [layers, center = copy_to_device(device, network_.center), calibration = calibration_,
       intercepts = copy_to_device(device, calibration_.intercepts)](const at::Tensor& features) {
        at::Tensor x = features.sub(center);
        const at::Tensor norms = x.norm(2, 1, true);
        x = at::where(norms.gt(0), x.div(norms), 0);
        for (size_t i = 0; i < layers.size(); ++i) {
          x = at::linear(i == 0 ? x : x.relu(), layers[i].first, layers[i].second);
        }
        x.sub_(calibration.breakpoint);
        const at::Tensor excess = x.relu();
        const at::Tensor top_two = std::get<0>(at::constant_pad_nd(excess, {0, 1}).topk(2, 1));
        const at::Tensor top = top_two.slice(1, 0, 1);
        const at::Tensor competitors = at::where(excess.eq(top), top_two.slice(1, 1), top);
        return intercepts.add(x.clamp_max(0), calibration.lower_slope)
            .add_(excess, calibration.upper_slope)
            .sub_(competitors, calibration.competitor_weight)
            .sigmoid_();
      };
}

SavedHead DenseHead::save() const {
  TensorMap tensors;
  tensors[kCenterTensor] = Matrix(network_.center);
  for (size_t index = 0; index < network_.layers.size(); ++index) {
    tensors[get_weights_name(index)] = network_.layers[index].weights;
    tensors[get_biases_name(index)] = Matrix(network_.layers[index].biases);
  }
  calibration_.save(tensors);
  return {std::string(kType), std::move(tensors)};
}

}  // namespace pga::model
