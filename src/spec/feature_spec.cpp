#include "spec/feature_spec.h"

#include "common/text.h"
#include "spec/backbone_spec.h"

namespace pga {

// Default values are omitted, so that features stored by 0.1.0 keep their key.
std::string FeatureSpec::get_key() const {
  const std::string layers =
      join_text(parse_backbone_specs(backbone), "+",
                [](const BackboneSpec& spec) { return spec.format_layer(); });
  return weights_sha256 + "/" + std::to_string(preprocessing) +
         (layers == kPooledLayer ? "" : "/" + layers) + (input.empty() ? "" : "/" + input);
}

}  // namespace pga
