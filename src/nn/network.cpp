#include "nn/network.h"

#include <ranges>

#include "common/error.h"
#include "common/text.h"
#include "nn/shape_inference.h"

namespace pga::nn {
namespace {

// 2 MB per image. One message holds the features of a whole batch.
constexpr int kMaxFeatureCount = 1 << 19;

}  // namespace

void Network::mark_stage_end(int stage) {
  named_outputs["stage" + std::to_string(stage)] = layers.size();
}

void Network::mark_trunk_end() {
  named_outputs[std::string(kTrunkLayer)] = layers.size();
}

FeatureMapShape Network::get_output_shape() const {
  return infer_output_shape(layers, {input_size, 3});
}

Network truncate_network(Network network, const BackboneSpec& spec) {
  const auto output = network.named_outputs.find(spec.layer);
  if (output == network.named_outputs.end()) {
    throw Error(sqlstate::kUndefinedObject,
                "backbone " + quote_name(spec.name) + " has no layer " + quote_name(spec.layer),
                "Its layers are " + quote_names(std::views::keys(network.named_outputs)) + ".");
  }
  network.layers.resize(output->second);
  const bool is_last_block_input = spec.layer == kTrunkLayer && spec.is_map;
  if (network.get_output_shape().has_class_token && !is_last_block_input) {
    network.layers.emplace_back(DropClassToken{});
  }
  if (spec.layer != kPooledLayer && !spec.is_map) network.layers.emplace_back(AveragePool{});
  network.feature_count = network.get_output_shape().size();
  if (network.feature_count > kMaxFeatureCount) {
    throw Error(sqlstate::kProgramLimitExceeded,
                format_text(R"(layer "{}" of backbone "{}" has {} values, more than {})",
                            spec.layer, spec.name, network.feature_count, kMaxFeatureCount),
                "Choose a later layer, or leave out \"/map\".");
  }
  return network;
}

}  // namespace pga::nn
