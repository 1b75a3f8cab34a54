#include "model/heads/mkl_head.h"

#include <algorithm>

#include "tensor/vector_ops.h"

namespace pga::model {
namespace {

constexpr const char* kJointPrefix = "words.";
constexpr const char* kJointCoefficientsTensor = "coefficients";
constexpr const char* kWordWeightsTensor = "weights";

}  // namespace

std::unique_ptr<Head> MklHead::load(ModelFile& file, size_t label_count) {
  std::vector<std::string> words = file.parse_label_list("words");
  const size_t word_count = words.size();
  KernelExpansion expansion = KernelExpansion::load(file.tensors, label_count);
  TensorMap joint_tensors = extract_prefixed(file.tensors, kJointPrefix);
  JointModel joint_model{WordIndex(std::move(words)),
                         load_matrix(joint_tensors, kJointCoefficientsTensor,
                                     expansion.landmarks.get_row_count(), label_count),
                         load_matrix(joint_tensors, kWordWeightsTensor, word_count, label_count),
                         Calibration::load(joint_tensors, label_count)};
  // The caller rejects unrecognized tensors.
  insert_prefixed(file.tensors, kJointPrefix, std::move(joint_tensors));
  return std::make_unique<MklHead>(
      std::move(expansion), Calibration::load(file.tensors, label_count), std::move(joint_model));
}

std::vector<float> MklHead::predict_with_words(std::span<const float> features,
                                               std::span<const std::string> words) const {
  const std::vector<int> word_indices = joint_model_.word_index.find_indices(words);
  if (word_indices.empty()) return predict(features);
  std::vector<float> scores = get_expansion().predict(features, joint_model_.coefficients);
  for (const int word : word_indices) {
    add_scaled(scores, compute_word_value(word_indices.size()), joint_model_.word_weights[word]);
  }
  std::ranges::transform(scores, scores.begin(), estimate_to_margin);
  joint_model_.calibration.apply(scores);
  return scores;
}

SavedHead MklHead::save() const {
  TensorMap joint_tensors{{kJointCoefficientsTensor, joint_model_.coefficients},
                          {kWordWeightsTensor, joint_model_.word_weights}};
  joint_model_.calibration.save(joint_tensors);
  TensorMap tensors = KernelHead::save().tensors;
  insert_prefixed(tensors, kJointPrefix, std::move(joint_tensors));
  return {std::string(kType), std::move(tensors), joint_model_.word_index.get_words()};
}

}  // namespace pga::model
