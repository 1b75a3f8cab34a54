#pragma once

#include <memory>
#include <string_view>

#include "model/calibration.h"
#include "model/heads/head.h"

namespace pga::model {

// exp(-gamma |x - y|^2) for unit vectors x and y with the given cosine.
float evaluate_gaussian_kernel(float cosine, float gamma);

// Converts a regression estimate of a 0/1 target to a margin. The square root spreads out the small
// estimates of rare labels, which calibration could not separate otherwise.
float estimate_to_margin(float estimate);

// Each label's estimate is a weighted sum of Gaussian kernels centered on the landmarks, which are
// training rows.
struct KernelExpansion {
  std::vector<float> center;
  Matrix landmarks;     // landmarks x features, centered and L2-normalized
  Matrix coefficients;  // landmarks x labels
  float gamma = 0;

  // One estimate per label. `weights` is `coefficients`, or another matrix of that shape.
  std::vector<float> predict(std::span<const float> features, const Matrix& weights) const;

  static KernelExpansion load(TensorMap& tensors, size_t label_count);
  void save(TensorMap& tensors) const;
};

// A kernel expansion whose estimates are calibrated to probabilities.
class KernelHead : public Head {
 public:
  static constexpr std::string_view kType = "kernel";

  KernelHead(KernelExpansion expansion, Calibration calibration)
      : expansion_(std::move(expansion)), calibration_(std::move(calibration)) {}

  static std::unique_ptr<Head> load(ModelFile& file, size_t label_count);

  int get_feature_count() const override { return static_cast<int>(expansion_.center.size()); }
  std::vector<float> predict(std::span<const float> features) const override;
  SavedHead save() const override;

 protected:
  const KernelExpansion& get_expansion() const { return expansion_; }

 private:
  KernelExpansion expansion_;
  Calibration calibration_;
};

}  // namespace pga::model
