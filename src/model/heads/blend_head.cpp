#include "model/heads/blend_head.h"

#include <array>
#include <cmath>

#include "common/text.h"
#include "model/heads/dense_head.h"
#include "model/heads/kernel_head.h"

namespace pga::model {
namespace {

constexpr std::string_view kKernelPrefix = "blend.first.";
constexpr std::string_view kLinearPrefix = "blend.second.";
constexpr const char* kLinearWeightTensor = "blend.share";

template <typename Component>
std::unique_ptr<Head> load_component(TensorMap& tensors, std::string_view prefix,
                                     size_t label_count) {
  ModelFile component{.tensors = extract_prefixed(tensors, prefix)};
  std::unique_ptr<Head> head = Component::load(component, label_count);
  // The caller rejects unrecognized tensors.
  insert_prefixed(tensors, prefix, std::move(component.tensors));
  return head;
}

}  // namespace

void blend_margins(std::span<const float> kernel, std::span<float> linear, float linear_weight) {
  for (size_t label = 0; label < linear.size(); ++label) {
    linear[label] = std::lerp(probability_to_margin(kernel[label]),
                              probability_to_margin(linear[label]), linear_weight);
  }
}

std::unique_ptr<Head> BlendHead::load(ModelFile& file, size_t label_count) {
  auto kernel = load_component<KernelHead>(file.tensors, kKernelPrefix, label_count);
  auto linear = load_component<DenseHead>(file.tensors, kLinearPrefix, label_count);
  if (kernel->get_feature_count() != linear->get_feature_count()) {
    throw_invalid_model(
        format_text("the blend's kernel head expects {} features, but its dense head expects {}",
                    kernel->get_feature_count(), linear->get_feature_count()));
  }
  const float linear_weight = load_scalar(file.tensors, kLinearWeightTensor);
  return std::make_unique<BlendHead>(std::move(kernel), std::move(linear), linear_weight,
                                     Calibration::load(file.tensors, label_count));
}

std::vector<float> BlendHead::predict(std::span<const float> features) const {
  std::vector<float> scores = linear_->predict(features);
  blend_margins(kernel_->predict(features), scores, linear_weight_);
  calibration_.apply(scores);
  return scores;
}

SavedHead BlendHead::save() const {
  SavedHead saved{std::string(kType), {{kLinearWeightTensor, Matrix(std::array{linear_weight_})}}};
  insert_prefixed(saved.tensors, kKernelPrefix, kernel_->save().tensors);
  insert_prefixed(saved.tensors, kLinearPrefix, linear_->save().tensors);
  calibration_.save(saved.tensors);
  return saved;
}

}  // namespace pga::model
