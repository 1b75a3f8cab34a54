#include "model/calibration.h"

#include <array>
#include <cmath>

namespace pga::model {
namespace {

constexpr const char* kCurveTensor = "calibration.curve";
constexpr const char* kInterceptsTensor = "calibration.intercepts";

}  // namespace

double sigmoid(double logit) {
  return 1 / (1 + std::exp(-logit));
}

float probability_to_margin(float probability) {
  const float clamped = std::clamp(probability, 1e-30F, 1 - 1e-7F);
  return std::log(clamped / (1 - clamped)) / kLogitsPerMargin;
}

void Calibration::apply(std::span<float> margins) const {
  const CompetitorMargins competitors(margins, breakpoint);
  for (size_t label = 0; label < margins.size(); ++label) {
    const float excess = margins[label] - breakpoint;
    const float slope = excess < 0 ? lower_slope : upper_slope;
    margins[label] = static_cast<float>(
        sigmoid(intercepts[label] + slope * excess - competitor_weight * competitors[label]));
  }
}

Calibration Calibration::load(TensorMap& tensors, size_t label_count) {
  const std::vector<float> curve = load_vector(tensors, kCurveTensor, 4);
  return {curve[0], curve[1], curve[2], curve[3],
          load_vector(tensors, kInterceptsTensor, label_count)};
}

void Calibration::save(TensorMap& tensors) const {
  tensors[kCurveTensor] =
      Matrix(std::array{breakpoint, lower_slope, upper_slope, competitor_weight});
  tensors[kInterceptsTensor] = Matrix(intercepts);
}

}  // namespace pga::model
