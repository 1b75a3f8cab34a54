#include "train/validation/out_of_fold_predictions.h"

#include <algorithm>
#include <iterator>

#include "model/heads/kernel_head.h"

namespace pga::train {

void OutOfFoldPredictions::add(const ExampleRefs& rows, const Matrix& predictions) {
  rows_.append_range(rows);
  std::ranges::transform(
      predictions.get_values().first(rows.size() * predictions.get_column_count()),
      std::back_inserter(margins_), model::estimate_to_margin);
}

ValidationResult OutOfFoldPredictions::validate(const TrainingSet& set,
                                                std::vector<bool> informative,
                                                const TrainContext& context) const {
  Matrix margins(rows_.size(), set.vocabulary.size());
  std::ranges::copy(margins_, margins.get_values().begin());
  return validate_margins(set, {rows_, std::move(margins), std::move(informative)}, context);
}

ValidationResult validate_folds(const TrainingSet& set, std::span<const Fold> folds,
                                const FoldPredictor& predict, const TrainContext& context) {
  const double progress_per_fold = 1 / static_cast<double>(folds.size() + 1);
  double progress = 0;
  OutOfFoldPredictions predictions;
  for (const Fold& fold : folds) {
    ExampleRefs unused_rows = get_example_refs(set);
    for (const Example* row : fold.training) unused_rows[set.get_index(row)] = nullptr;
    for (const Example* row : fold.held_out) unused_rows[set.get_index(row)] = nullptr;
    ExampleRefs left_out = fold.held_out;
    std::ranges::remove_copy(unused_rows, std::back_inserter(left_out), nullptr);
    const TrainContext fold_context = context.subrange(progress, progress + progress_per_fold);
    predictions.add(fold.held_out, predict(fold, left_out, fold_context));
    progress += progress_per_fold;
  }
  return predictions.validate(set, find_labels_in_all_folds(set, folds),
                              context.subrange(progress, 1));
}

}  // namespace pga::train
