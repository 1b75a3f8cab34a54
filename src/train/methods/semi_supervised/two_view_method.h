#pragma once

// Shared by the multimodal semi-supervised methods of Guillaumin, Verbeek and Schmid (2010).

#include <functional>
#include <span>

#include "train/solvers/two_view_svm.h"

namespace pga::train {

// Validates SVMs that are trained on the labelled rows only.
ValidationResult validate_svms(const TwoViewData& data, std::span<const Fold> folds,
                               const SvmSettings& settings, const TrainContext& context);

// Returns weights on the image features, labels x rank.
using ImageWeightFitter = std::function<Matrix(const TwoViewSplit&, const TrainContext&)>;

// Calibrates a method whose model reads no words, and fits it to all rows. The head is a
// KernelHead.
Candidate prepare_image_only_model(const TwoViewData& data, double regularization,
                                   const ImageWeightFitter& fit, const TrainContext& context);

}  // namespace pga::train
