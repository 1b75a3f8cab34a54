#include "nn/joined_backbone.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "common/error.h"
#include "common/text.h"

namespace pga::nn {
namespace {

class JoinedBackbone : public Backbone {
 public:
  JoinedBackbone(std::vector<std::shared_ptr<const Backbone>> parts, int feature_count)
      : Backbone(parts.front()->get_input_size(), feature_count), parts_(std::move(parts)) {}

  void extract_features(std::span<const uint8_t> pixels, std::span<float> features,
                        const YieldCallback& yield) const override {
    const size_t image_count = pixels.size() / get_bytes_per_image();
    size_t column = 0;
    for (const auto& part : parts_) {
      const size_t width = part->get_feature_count();
      std::vector<float> part_features(image_count * width);
      part->extract_features(pixels, part_features, yield);
      for (size_t i = 0; i < image_count; ++i) {
        const std::span row(&part_features[i * width], width);
        const auto norm = static_cast<float>(
            std::sqrt(std::inner_product(row.begin(), row.end(), row.begin(), 0.0)));
        std::ranges::transform(row, &features[i * get_feature_count() + column],
                               [&](float value) { return norm == 0 ? 0 : value / norm; });
      }
      column += width;
    }
  }

 private:
  std::vector<std::shared_ptr<const Backbone>> parts_;
};

}  // namespace

std::unique_ptr<Backbone> join_backbones(std::vector<std::shared_ptr<const Backbone>> parts) {
  int feature_count = 0;
  for (const auto& part : parts) {
    if (part->get_input_size() != parts.front()->get_input_size()) {
      throw Error(sqlstate::kFeatureNotSupported,
                  format_text("backbones with inputs of {} and {} pixels cannot be joined",
                              parts.front()->get_input_size(), part->get_input_size()));
    }
    feature_count += part->get_feature_count();
  }
  return std::make_unique<JoinedBackbone>(std::move(parts), feature_count);
}

}  // namespace pga::nn
