#pragma once

#include <memory>

#include "model/encoders/encoder.h"
#include "model/heads/mean_vector_head.h"
#include "train/trainer.h"

namespace pga::train {

// Incremental training: adds examples and labels to a mean_vector model.
class MeanVectorExtension {
 public:
  // `base` must outlive this. Throws if it has another type of head.
  explicit MeanVectorExtension(const model::Model& base);

  // The encoder that the new rows must pass through, or null.
  const model::Encoder* get_encoder() const { return encoder_.get(); }

  // Keeps the center, the encoder and the calibration. A new label needs `min_examples` rows, and
  // copies its intercept and decision rule from the existing label with the closest example count.
  TrainingResult finish(TrainingSetBuilder new_rows, int min_examples) &&;

 private:
  const model::Model& base_;
  std::unique_ptr<model::Encoder> encoder_;
  model::LabelSums label_sums_;
  model::Calibration calibration_;
};

}  // namespace pga::train
