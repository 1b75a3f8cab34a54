#include "nn/architectures/architectures.h"

#include <ranges>
#include <stdexcept>

#include "common/error.h"
#include "common/text.h"

namespace pga::nn {
namespace {

using NetworkBuilder = void (*)(WeightReader&, const Manifest&, Network&);

NetworkBuilder find_builder(const std::string& architecture) {
  static const std::map<std::string, NetworkBuilder> builders{{"alexnet", build_alexnet},
                                                              {"convnext", build_convnext},
                                                              {"dinov2", build_dinov2},
                                                              {"resnet", build_resnet},
                                                              {"siglip", build_siglip}};
  if (const auto found = builders.find(architecture); found != builders.end()) return found->second;
  throw Error(sqlstate::kFeatureNotSupported,
              "architecture " + quote_name(architecture) + " is not supported",
              "The architectures are " + quote_names(std::views::keys(builders)) + ".");
}

void append_layers(const Manifest& manifest, const Safetensors& weights, Network& network) {
  read_weights(manifest, weights, [&](WeightReader& reader) {
    find_builder(manifest.architecture)(reader, manifest, network);
    if (const int side = network.get_output_shape().side; side != 1) {
      throw std::invalid_argument(
          format_text("input_size {0} is too large: the output is {1} x {1}, expected 1 x 1",
                      manifest.input_size, side));
    }
  });
}

}  // namespace

Network build_network(const Manifest& manifest, const Safetensors& weights) {
  Network network{.input_size = manifest.input_size};
  for (size_t channel = 0; channel < 3; ++channel) {
    network.scale[channel] = 1 / (255 * manifest.standard_deviation[channel]);
    network.offset[channel] = -manifest.mean[channel] / manifest.standard_deviation[channel];
  }
  if (manifest.name != kPixelsBackbone) append_layers(manifest, weights, network);
  network.named_outputs[std::string(kPooledLayer)] = network.layers.size();
  network.feature_count = network.get_output_shape().size();
  return network;
}

}  // namespace pga::nn
