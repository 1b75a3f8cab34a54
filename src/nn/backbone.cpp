#include "nn/backbone.h"

#include "nn/network.h"
#include "nn/weights.h"

namespace pga::nn {

FeatureMapShape infer_feature_shape(const Manifest& manifest, const BackboneSpec& spec) {
  const MappedWeights weights(manifest);
  return truncate_network(build_network(manifest, weights.get_tensors()), spec).get_output_shape();
}

}  // namespace pga::nn
