#include "model/heads/dense_network.h"

#include <algorithm>

#include "tensor/vector_ops.h"

namespace pga::model {

std::vector<float> DenseNetwork::compute_margins(std::span<const float> features) const {
  std::vector<float> activations(features.begin(), features.end());
  center_and_normalize(activations, center);
  for (const LinearLayer& layer : layers) {
    std::vector<float> outputs = layer.biases;
    for (size_t unit = 0; unit < outputs.size(); ++unit) {
      outputs[unit] += dot(layer.weights[unit], activations);
      if (&layer != &layers.back()) outputs[unit] = std::max(outputs[unit], 0.0F);
    }
    activations = std::move(outputs);
  }
  return activations;
}

}  // namespace pga::model
