// Batched annotation on a LibTorch device.

#include <ATen/ops/arange.h>
#include <ATen/ops/full.h>
#include <ATen/ops/where.h>
#include <c10/core/InferenceMode.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <algorithm>
#include <limits>
#include <mutex>

#include "model/model.h"
#include "tensor/torch_interop.h"

namespace pga::model {

// Model::compute_scores and DecisionRule::select_labels for a batch of images.
class Model::DeviceModel {
 public:
  DeviceModel(const Head& head, const DecisionRule& rule, c10::Device device)
      : head_(head.create_device_head(device)),
        thresholds_(copy_to_device(device, rule.thresholds)),
        gains_(copy_to_device(device, rule.gains)),
        costs_(copy_to_device(device, rule.costs)),
        min_probability_(rule.min_probability),
        accept_probability_(rule.accept_probability) {}

  // images x labels
  at::Tensor compute_scores(const at::Tensor& features) const {
    constexpr float kMinScore = std::numeric_limits<float>::min();
    const at::Tensor probabilities = head_(features).contiguous();
    return at::where(probabilities.gt(kMinScore), probabilities.clamp_max(1), kMinScore);
  }

  // A Boolean mask with the shape of `scores`.
  at::Tensor select_labels(const at::Tensor& scores, std::optional<int> top_k) const {
    if (!top_k) return scores.ge(thresholds_);
    const int64_t label_count = scores.size(1);
    const at::Tensor is_accepted = scores.ge(scores.amax(1, true).clamp_max(accept_probability_));
    const at::Tensor is_improbable = scores.lt(min_probability_);
    const at::Tensor tier = at::where(is_accepted, 0, is_improbable.add(1));
    const at::Tensor value = at::where(tier.eq(1), costs_.sub(gains_.mul(scores)), scores.neg());
    // One integer key sorts by tier, value and label. Non-negative floats have the order of their
    // bit patterns.
    const at::Tensor ordered_bits = value.abs().view(at::kInt).mul(value.sign().to(at::kInt));
    const at::Tensor sort_key = tier.mul(int64_t{1} << 32)
                                    .add_(ordered_bits)
                                    .mul_(label_count)
                                    .add_(at::arange(label_count, tier.options()));
    const at::Tensor top_labels = std::get<1>(sort_key.topk(
        std::min<int64_t>(*top_k, label_count), 1, /*largest=*/false, /*sorted=*/false));
    return at::full(scores.sizes(), false, is_accepted.options()).scatter_(1, top_labels, true);
  }

 private:
  DeviceHead head_;
  at::Tensor thresholds_;
  at::Tensor gains_;
  at::Tensor costs_;
  float min_probability_;
  float accept_probability_;
};

std::vector<std::vector<labels::ScoredLabel>> Model::annotate_on_device(
    const at::Tensor& features, std::optional<int> top_k) const {
  check_top_k(top_k);
  const c10::InferenceMode inference_mode;
  {
    static std::mutex upload_mutex;
    const std::lock_guard lock(upload_mutex);
    if (!device_model_) {
      const c10::Device device = features.device();
      device_model_ = std::make_shared<DeviceModel>(*head_, decision_rule_, device);
      // Other streams will read the weights.
      if (!device.is_cpu()) {
        c10::impl::VirtualGuardImpl(device.type()).getStream(device).synchronize();
      }
    }
  }
  const at::Tensor scores = device_model_->compute_scores(features);
  TORCH_CHECK(scores.size(1) == std::ssize(vocabulary_), "head produces ", scores.size(1),
              " scores, but the vocabulary has ", vocabulary_.size(), " labels");
  const at::Tensor selected =
      device_model_->select_labels(scores, top_k).flatten().nonzero().flatten();
  const at::Tensor selected_scores = scores.take(selected).cpu();
  const at::Tensor flat_indices = selected.cpu();
  std::vector<std::vector<labels::ScoredLabel>> rows(features.size(0));
  for (int64_t i = 0; i < flat_indices.numel(); ++i) {
    const size_t index = flat_indices.const_data_ptr<int64_t>()[i];
    rows[index / vocabulary_.size()].push_back(
        {vocabulary_[index % vocabulary_.size()], selected_scores.const_data_ptr<float>()[i]});
  }
  for (auto& row : rows) std::ranges::stable_sort(row, std::greater(), &labels::ScoredLabel::score);
  return rows;
}

}  // namespace pga::model
