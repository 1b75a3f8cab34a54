#include "spec/input_layer.h"

#include <vector>

#include "common/error.h"
#include "common/text.h"
#include "spec/backbone_spec.h"

namespace pga {
namespace {

constexpr std::string_view kDefaultMapLayer = "stage4";

std::string resolve_trunk(const std::string& backbone) {
  const std::vector<BackboneSpec> specs = parse_backbone_specs(backbone);
  const BackboneSpec& spec = specs.front();
  const BackboneSpec trunk{spec.name, std::string(kTrunkLayer), /*is_map=*/true};
  if (specs.size() > 1 || spec.name == kPixelsBackbone ||
      (spec.layer != kPooledLayer && spec.format_layer() != trunk.format_layer())) {
    throw Error(sqlstate::kInvalidParameterValue,
                "fine-tuning learns the last block of one network",
                "Name one network as backbone, without a layer.");
  }
  return format_backbone_specs({trunk});
}

std::string resolve_feature_map(const std::string& backbone) {
  std::vector<BackboneSpec> specs = parse_backbone_specs(backbone);
  BackboneSpec& spec = specs.front();
  if (specs.size() > 1 || spec.name == kPixelsBackbone) {
    throw Error(sqlstate::kInvalidParameterValue, "sparse coding reads a layer of one network",
                "Name one network as backbone, or set the option sparse_coding to false.");
  }
  if (spec.layer == kPooledLayer) spec.layer = kDefaultMapLayer;
  spec.is_map = true;
  return format_backbone_specs(specs);
}

}  // namespace

std::string resolve_input_layer(const TrainOptions& options,
                                const std::optional<std::string>& requested,
                                std::string_view default_backbone) {
  const InputLayer input_layer = options.method->input_layer;
  if (input_layer == InputLayer::kPixels) {
    if (!requested || *requested == kPixelsBackbone) return std::string(kPixelsBackbone);
    throw Error(sqlstate::kInvalidParameterValue,
                format_text(R"(method "{}" learns from pixels alone)", options.method->name),
                "Leave out backbone.");
  }
  std::string backbone = requested.value_or(std::string(default_backbone));
  if (options.linear.fine_tune) return resolve_trunk(backbone);
  if (input_layer == InputLayer::kFeatureMap && options.mean_vector.sparse_coding) {
    return resolve_feature_map(backbone);
  }
  return backbone;
}

}  // namespace pga
