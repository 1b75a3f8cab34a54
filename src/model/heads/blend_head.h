#pragma once

#include <memory>
#include <string_view>

#include "model/calibration.h"
#include "model/heads/head.h"

namespace pga::model {

// Replaces the probabilities in `linear` with the weighted mean of both heads' margins. `kernel`
// holds the kernel head's probabilities, and has the weight 1 - linear_weight.
void blend_margins(std::span<const float> kernel, std::span<float> linear, float linear_weight);

// A weighted mean of the logits of a KernelHead and a DenseHead, calibrated again.
class BlendHead : public Head {
 public:
  static constexpr std::string_view kType = "blend";

  BlendHead(std::unique_ptr<Head> kernel, std::unique_ptr<Head> linear, float linear_weight,
            Calibration calibration)
      : kernel_(std::move(kernel)),
        linear_(std::move(linear)),
        linear_weight_(linear_weight),
        calibration_(std::move(calibration)) {}

  static std::unique_ptr<Head> load(ModelFile& file, size_t label_count);

  int get_feature_count() const override { return kernel_->get_feature_count(); }
  std::vector<float> predict(std::span<const float> features) const override;
  SavedHead save() const override;

 private:
  std::unique_ptr<Head> kernel_;
  std::unique_ptr<Head> linear_;
  float linear_weight_;
  Calibration calibration_;
};

}  // namespace pga::model
