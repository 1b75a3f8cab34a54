#pragma once

#include "model/heads/kernel_head.h"
#include "model/word_index.h"

namespace pga::model {

// Multiple kernel learning: SVMs on an image and its words. These would score an image without any
// indexed word low for every label, so it gets the image-only SVMs of the base class instead.
class MklHead : public KernelHead {
 public:
  static constexpr std::string_view kType = "mkl";

  // The SVMs on both inputs. They share the landmarks of the base class.
  struct JointModel {
    WordIndex word_index;
    Matrix coefficients;  // landmarks x labels
    Matrix word_weights;  // words x labels
    Calibration calibration;
  };

  MklHead(KernelExpansion expansion, Calibration calibration, JointModel joint_model)
      : KernelHead(std::move(expansion), std::move(calibration)),
        joint_model_(std::move(joint_model)) {}

  static std::unique_ptr<Head> load(ModelFile& file, size_t label_count);

  bool reads_words() const override { return true; }
  std::vector<float> predict_with_words(std::span<const float> features,
                                        std::span<const std::string> words) const override;
  SavedHead save() const override;

 private:
  JointModel joint_model_;
};

}  // namespace pga::model
