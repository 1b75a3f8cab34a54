#include "model/heads/kernel_head.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "tensor/vector_ops.h"

namespace pga::model {
namespace {

constexpr const char* kKernelCenterTensor = "kernel.centre";
constexpr const char* kLandmarksTensor = "kernel.landmarks";
constexpr const char* kCoefficientsTensor = "kernel.coefficients";
constexpr const char* kGammaTensor = "kernel.gamma";

}  // namespace

float evaluate_gaussian_kernel(float cosine, float gamma) {
  // Products of smaller values would be subnormal numbers, which are slow.
  constexpr float kMinExponent = -30;
  return std::exp(std::max(2 * gamma * (cosine - 1), kMinExponent));
}

float estimate_to_margin(float estimate) {
  // A smooth max(0, estimate), so that negative estimates keep their order.
  constexpr double kSmoothing = 0.01;
  const double value = estimate;
  const double rectified = (value + std::sqrt(value * value + kSmoothing * kSmoothing)) / 2;
  return static_cast<float>(2 * std::sqrt(rectified) - 1);
}

std::vector<float> KernelExpansion::predict(std::span<const float> features,
                                            const Matrix& weights) const {
  std::vector<float> query(features.begin(), features.end());
  center_and_normalize(query, center);
  std::vector<float> estimates(weights.get_column_count());
  for (size_t landmark = 0; landmark < landmarks.get_row_count(); ++landmark) {
    add_scaled(estimates, evaluate_gaussian_kernel(dot(landmarks[landmark], query), gamma),
               weights[landmark]);
  }
  return estimates;
}

KernelExpansion KernelExpansion::load(TensorMap& tensors, size_t label_count) {
  KernelExpansion expansion{.center = load_vector(tensors, kKernelCenterTensor, std::nullopt)};
  expansion.landmarks =
      load_matrix(tensors, kLandmarksTensor, std::nullopt, expansion.center.size());
  expansion.coefficients =
      load_matrix(tensors, kCoefficientsTensor, expansion.landmarks.get_row_count(), label_count);
  expansion.gamma = load_scalar(tensors, kGammaTensor);
  return expansion;
}

void KernelExpansion::save(TensorMap& tensors) const {
  tensors[kKernelCenterTensor] = Matrix(center);
  tensors[kLandmarksTensor] = landmarks;
  tensors[kCoefficientsTensor] = coefficients;
  tensors[kGammaTensor] = Matrix(std::array{gamma});
}

std::unique_ptr<Head> KernelHead::load(ModelFile& file, size_t label_count) {
  KernelExpansion expansion = KernelExpansion::load(file.tensors, label_count);
  return std::make_unique<KernelHead>(std::move(expansion),
                                      Calibration::load(file.tensors, label_count));
}

std::vector<float> KernelHead::predict(std::span<const float> features) const {
  std::vector<float> scores = expansion_.predict(features, expansion_.coefficients);
  std::ranges::transform(scores, scores.begin(), estimate_to_margin);
  calibration_.apply(scores);
  return scores;
}

SavedHead KernelHead::save() const {
  SavedHead saved{std::string(kType)};
  expansion_.save(saved.tensors);
  calibration_.save(saved.tensors);
  return saved;
}

}  // namespace pga::model
