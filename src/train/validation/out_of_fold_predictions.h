#pragma once

// Validation of the kernel methods, whose regression targets are 1 for a row's labels and 0 for the
// others.

#include <functional>
#include <span>
#include <vector>

#include "train/validation/cross_validation.h"

namespace pga::train {

// Collects the predictions for held-out rows, and converts them to margins.
class OutOfFoldPredictions {
 public:
  // `predictions` has a column for each label. Its rows beyond rows.size() are ignored.
  void add(const ExampleRefs& rows, const Matrix& predictions);

  // `informative` is as in OutOfFoldMargins.
  ValidationResult validate(const TrainingSet& set, std::vector<bool> informative,
                            const TrainContext& context) const;

 private:
  ExampleRefs rows_;
  std::vector<float> margins_;
};

// Returns predictions for fold.held_out. `left_out` holds those rows, followed by any others that
// are not in fold.training.
using FoldPredictor =
    std::function<Matrix(const Fold& fold, const ExampleRefs& left_out, const TrainContext&)>;

ValidationResult validate_folds(const TrainingSet& set, std::span<const Fold> folds,
                                const FoldPredictor& predict, const TrainContext& context);

}  // namespace pga::train
