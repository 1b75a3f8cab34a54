#include "model/heads/head.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "common/error.h"
#include "common/unicode.h"
#include "model/heads/blend_head.h"
#include "model/heads/dense_head.h"
#include "model/heads/kernel_head.h"
#include "model/heads/mean_vector_head.h"
#include "model/heads/mkl_head.h"
#include "model/heads/neighbor_head.h"
#include "tensor/torch_interop.h"

namespace pga::model {
namespace {

struct HeadLoader {
  std::string_view type;
  std::unique_ptr<Head> (*load)(ModelFile& file, size_t label_count);
};

template <const VotingRule& kRule>
std::unique_ptr<Head> load_neighbor_head(ModelFile& file, size_t label_count) {
  return NeighborHead::load(kRule, file, label_count);
}

// A new type of head needs one row here.
constexpr auto kHeadLoaders = std::to_array<HeadLoader>({
    {BlendHead::kType, BlendHead::load},
    {DenseHead::kType, DenseHead::load},
    {KernelHead::kType, KernelHead::load},
    {MeanVectorHead::kType, MeanVectorHead::load},
    {MklHead::kType, MklHead::load},
    {kJecRule.type, load_neighbor_head<kJecRule>},
    {kMbrmRule.type, load_neighbor_head<kMbrmRule>},
    {kTwoPassKnnRule.type, load_neighbor_head<kTwoPassKnnRule>},
});

}  // namespace

DeviceHead Head::create_device_head(c10::Device device) const {
  return [this, device](const at::Tensor& features) {
    std::vector<float> probabilities;
    for (const at::Tensor& row : features.cpu().unbind()) {
      probabilities.append_range(predict(get_tensor_values(row)));
    }
    return copy_to_device(device, probabilities).view({features.size(0), -1});
  };
}

SavedHead Head::save() const {
  throw Error(sqlstate::kFeatureNotSupported, "a built-in model cannot be exported",
              "Every installation already has it.");
}

std::unique_ptr<Head> load_head(ModelFile& file, size_t label_count) {
  const std::string& type = file.get_metadata("head");
  const auto* loader = std::ranges::find(kHeadLoaders, type, &HeadLoader::type);
  if (loader == kHeadLoaders.end()) {
    throw_unsupported_model("a head of type " + quote_excerpt(type));
  }
  return loader->load(file, label_count);
}

}  // namespace pga::model
