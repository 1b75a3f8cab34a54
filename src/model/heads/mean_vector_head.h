#pragma once

// A nearest class mean classifier (Chen et al. 2020). Each label is the mean vector of its images,
// and an image's margin for it is 2 cosine - 1. A label depends only on its own images, so labels
// and images can be added at any time.

#include <string_view>

#include "model/heads/dense_head.h"

namespace pga::model {

struct LabelSums {
  std::vector<float> center;
  Matrix sums;  // labels x features: the sum of each label's centered, L2-normalized features.
  std::vector<float> counts;  // The number of images of each label.

  static LabelSums load(TensorMap& tensors, size_t label_count);

  // The equivalent linear classifier.
  DenseNetwork to_network() const;
};

class MeanVectorHead : public DenseHead {
 public:
  static constexpr std::string_view kType = "mean_vector";

  MeanVectorHead(LabelSums label_sums, Calibration calibration)
      : DenseHead(label_sums.to_network(), std::move(calibration)),
        label_sums_(std::move(label_sums)) {}

  static std::unique_ptr<Head> load(ModelFile& file, size_t label_count);
  SavedHead save() const override;

 private:
  LabelSums label_sums_;
};

}  // namespace pga::model
