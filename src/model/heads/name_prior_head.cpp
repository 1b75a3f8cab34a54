#include "model/heads/name_prior_head.h"

#include <string_view>

#include "common/unicode.h"
#include "tensor/vector_ops.h"

namespace pga::model {
namespace {

constexpr std::string_view kPriorPrefix = "names.";
constexpr const char* kPriorWeightsTensor = "weights";
constexpr const char* kPriorBiasesTensor = "biases";

}  // namespace

std::unique_ptr<Head> NamePriorHead::load_if_present(TensorMap& tensors, std::unique_ptr<Head> head,
                                                     size_t label_count) {
  TensorMap prior_tensors = extract_prefixed(tensors, kPriorPrefix);
  if (prior_tensors.empty()) return head;
  LinearLayer prior{
      load_matrix(prior_tensors, kPriorWeightsTensor, label_count, head->get_feature_count()),
      load_vector(prior_tensors, kPriorBiasesTensor, label_count)};
  Calibration calibration = Calibration::load(prior_tensors, label_count);
  if (!prior_tensors.empty()) {
    throw_unsupported_model("a name prior with a tensor " +
                            quote_excerpt(prior_tensors.begin()->first));
  }
  return std::make_unique<NamePriorHead>(std::move(head), std::move(prior), std::move(calibration));
}

std::vector<float> NamePriorHead::predict(std::span<const float> features) const {
  std::vector<float> scores = head_->predict(features);
  std::vector<float> normalized(features.begin(), features.end());
  normalize_l2(normalized);
  for (size_t label = 0; label < scores.size(); ++label) {
    scores[label] = probability_to_margin(scores[label]) + prior_.biases[label] +
                    dot(prior_.weights[label], normalized);
  }
  calibration_.apply(scores);
  return scores;
}

SavedHead NamePriorHead::save() const {
  TensorMap prior_tensors{{kPriorWeightsTensor, prior_.weights},
                          {kPriorBiasesTensor, Matrix(prior_.biases)}};
  calibration_.save(prior_tensors);
  SavedHead saved = head_->save();
  insert_prefixed(saved.tensors, kPriorPrefix, std::move(prior_tensors));
  return saved;
}

}  // namespace pga::model
