#pragma once

// With the option absent = unknown, a label that a row neither lists nor rejects is a weak
// negative. For any base loss, a row's loss is then
//
//   w loss(all labels) + (1 - w) loss(the labels that it lists or rejects)

#include <functional>
#include <span>

#include "spec/train_options.h"
#include "train/data/training_set.h"

namespace pga::train {

// Writes the derivative of one row's loss with respect to each margin.
using RowGradient = std::function<void(std::span<const float> margins, std::span<const int> labels,
                                       std::span<float> gradient)>;

inline LabelNoiseModel get_noise_model(const TrainOptions& options) {
  return options.has_partial_labels() ? LabelNoiseModel::kMissing : LabelNoiseModel::kNone;
}

class PartialLabelLoss {
 public:
  // The base loss must be 0 for an unlisted label with a low margin. Without the option, w is 1.
  // With it, w falls as the rows reject more labels.
  PartialLabelLoss(RowGradient base_gradient, const ExampleRefs& rows, const TrainOptions& options);

  // Thread-safe.
  void compute_gradient(std::span<const float> margins, const Example& row,
                        std::span<float> gradient) const;

 private:
  RowGradient base_gradient_;
  float weight_ = 1;  // w
};

}  // namespace pga::train
