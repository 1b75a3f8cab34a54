#pragma once

// One SVM per label on the kernel d_p k_p + d_w k_w, where k_p is Gaussian on images and k_w is
// linear on words. With f = u . image + v . words and [z] = max(0, z), it minimizes
//
//   lambda (|u|^2 / d_p + |v|^2 / d_w) + sum_positives [1 - f]^2 + sum_negatives [f]^2
//
// over u, v and the kernel weights d >= 0 with d_p^2 + d_w^2 = 1 (Kloft, Brefeld, Sonnenburg and
// Zien 2011). This is a squared hinge loss on the margin 2 f - 1. Epochs of dual coordinate ascent
// (Hsieh et al. 2008) alternate with the optimal d for the current u and v. network_solver.h does
// not apply, because each label has its own kernel and its own training rows.

#include <functional>
#include <optional>
#include <vector>

#include "train/data/two_view_data.h"

namespace pga::train {

// For the methods that have too few labelled rows to cross-validate lambda.
inline constexpr double kDefaultSvmRegularization = 0.1;

enum class SvmInputs { kImage, kWords, kBoth };

struct SvmSample {
  size_t index;  // Of a row of the TwoViewData.
  bool is_positive;
};
using SvmSamples = std::vector<SvmSample>;

// The rows at `indices`, each positive if it has `label`.
SvmSamples get_labelled_samples(const TwoViewData& data, const RowIndices& indices, size_t label);

struct SvmSettings {
  SvmInputs inputs = SvmInputs::kBoth;
  double regularization = 0;
  // Per label, a word that its SVM must ignore. Empty if no word is masked.
  std::vector<std::optional<int>> masked_words;
};

struct TwoViewSvms {
  SvmSettings settings;
  Matrix image_weights;  // u, as labels x rank
  Matrix word_weights;   // v, as labels x words

  // f, as labels x rows.
  Matrix predict(const TwoViewData& data) const;
};

// `get_samples` is called on several threads at once.
TwoViewSvms fit_svms(const TwoViewData& data, SvmSettings settings,
                     const std::function<SvmSamples(size_t label)>& get_samples,
                     const TrainContext& context);
// Trains on split.labelled.
TwoViewSvms fit_svms(const TwoViewData& data, SvmSettings settings, const TwoViewSplit& split,
                     const TrainContext& context);

}  // namespace pga::train
