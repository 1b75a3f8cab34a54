#include "model/heads/mean_vector_head.h"

#include <algorithm>

#include "common/text.h"
#include "tensor/vector_ops.h"

namespace pga::model {
namespace {

constexpr const char* kMeanCenterTensor = "head.centre";
constexpr const char* kSumsTensor = "head.sums";
constexpr const char* kCountsTensor = "head.counts";

}  // namespace

LabelSums LabelSums::load(TensorMap& tensors, size_t label_count) {
  LabelSums loaded{.center = load_vector(tensors, kMeanCenterTensor, std::nullopt),
                   .counts = load_vector(tensors, kCountsTensor, label_count)};
  loaded.sums = load_matrix(tensors, kSumsTensor, label_count, loaded.center.size());
  if (const float min_count = std::ranges::min(loaded.counts); min_count < 1) {
    throw_invalid_model(format_text(R"(tensor "{}" has the count {}, expected at least 1)",
                                    kCountsTensor, min_count));
  }
  return loaded;
}

DenseNetwork LabelSums::to_network() const {
  LinearLayer layer{sums, std::vector(sums.get_row_count(), -1.0F)};
  for (size_t label = 0; label < sums.get_row_count(); ++label) normalize_l2(layer.weights[label]);
  scale_in_place(layer.weights.get_values(), 2);
  return {center, {std::move(layer)}};
}

std::unique_ptr<Head> MeanVectorHead::load(ModelFile& file, size_t label_count) {
  LabelSums label_sums = LabelSums::load(file.tensors, label_count);
  return std::make_unique<MeanVectorHead>(std::move(label_sums),
                                          Calibration::load(file.tensors, label_count));
}

SavedHead MeanVectorHead::save() const {
  SavedHead saved{std::string(kType),
                  {{kMeanCenterTensor, Matrix(label_sums_.center)},
                   {kSumsTensor, label_sums_.sums},
                   {kCountsTensor, Matrix(label_sums_.counts)}}};
  get_calibration().save(saved.tensors);
  return saved;
}

}  // namespace pga::model
