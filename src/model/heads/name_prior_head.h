#pragma once

#include <memory>

#include "model/calibration.h"
#include "model/heads/dense_network.h"
#include "model/heads/head.h"

namespace pga::model {

// Wraps any head, adds a zero-shot prior from the label names to its margins, and calibrates the
// sum. The prior is linear in the L2-normalized features. A file stores it under the wrapped head's
// type.
class NamePriorHead : public Head {
 public:
  NamePriorHead(std::unique_ptr<Head> head, LinearLayer prior, Calibration calibration)
      : head_(std::move(head)), prior_(std::move(prior)), calibration_(std::move(calibration)) {}

  // Returns `head` itself if `tensors` hold no prior.
  static std::unique_ptr<Head> load_if_present(TensorMap& tensors, std::unique_ptr<Head> head,
                                               size_t label_count);

  int get_feature_count() const override { return head_->get_feature_count(); }
  std::vector<float> predict(std::span<const float> features) const override;
  bool holds_examples() const override { return head_->holds_examples(); }
  SavedHead save() const override;

 private:
  std::unique_ptr<Head> head_;
  LinearLayer prior_;
  Calibration calibration_;
};

}  // namespace pga::model
