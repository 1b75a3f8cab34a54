#pragma once

// Converts an image's margins s to probabilities with a piecewise linear logit:
//
//   logit p_l = intercept_l + lower_slope min(s_l - breakpoint, 0)
//               + upper_slope max(s_l - breakpoint, 0) - competitor_weight max(s_c - breakpoint, 0)
//
// where the competitor c is the best label other than l. Two slopes are needed because a squared
// hinge loss concentrates the negatives just above -1.

#include <algorithm>
#include <span>
#include <vector>

#include "model/model_file.h"

namespace pga::model {

double sigmoid(double logit);

// The factor from a margin to a logit, in probabilistic losses and in the calibration's prior.
inline constexpr float kLogitsPerMargin = 5;

// logit(probability) / kLogitsPerMargin
float probability_to_margin(float probability);

// The term max(s_c - breakpoint, 0) for each label of one image.
class CompetitorMargins {
 public:
  CompetitorMargins(std::span<const float> margins, float breakpoint) {
    for (size_t label = 0; label < margins.size(); ++label) {
      const float excess = margins[label] - breakpoint;
      second_excess_ = std::max(second_excess_, std::min(excess, top_excess_));
      if (excess > top_excess_) top_label_ = label;
      top_excess_ = std::max(top_excess_, excess);
    }
  }

  float operator[](size_t label) const {
    return label == top_label_ ? second_excess_ : top_excess_;
  }

 private:
  size_t top_label_ = 0;
  float top_excess_ = 0;
  float second_excess_ = 0;
};

struct Calibration {
  float breakpoint = 0;
  float lower_slope = 1;
  float upper_slope = 1;
  float competitor_weight = 0;
  std::vector<float> intercepts;  // One per label.

  // Replaces one image's margins with probabilities.
  void apply(std::span<float> margins) const;

  static Calibration load(TensorMap& tensors, size_t label_count);
  void save(TensorMap& tensors) const;
};

}  // namespace pga::model
