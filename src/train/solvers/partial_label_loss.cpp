#include "train/solvers/partial_label_loss.h"

#include <utility>
#include <vector>

#include "tensor/vector_ops.h"

namespace pga::train {

PartialLabelLoss::PartialLabelLoss(RowGradient base_gradient, const ExampleRefs& rows,
                                   const TrainOptions& options)
    : base_gradient_(std::move(base_gradient)) {
  if (!options.has_partial_labels()) return;
  size_t listed_count = 1;
  size_t rejected_count = 0;
  for (const Example* row : rows) {
    listed_count += row->labels.size();
    rejected_count += row->rejected.size();
  }
  weight_ =
      static_cast<float>(listed_count) / static_cast<float>(2 * listed_count + 4 * rejected_count);
}

void PartialLabelLoss::compute_gradient(std::span<const float> margins, const Example& row,
                                        std::span<float> gradient) const {
  constexpr float kZeroLossMargin = -5;
  base_gradient_(margins, row.labels, gradient);
  if (weight_ == 1) return;

  // Reused, because this runs for every row of every step.
  thread_local std::vector<float> observed_margins;
  thread_local std::vector<float> observed_gradient;
  observed_margins.assign(margins.size(), kZeroLossMargin);
  observed_gradient.assign(margins.size(), 0);
  for (const int label : row.labels) observed_margins[label] = margins[label];
  for (const int label : row.rejected) observed_margins[label] = margins[label];
  base_gradient_(observed_margins, row.labels, observed_gradient);
  scale_in_place(gradient, weight_);
  add_scaled(gradient, 1 - weight_, observed_gradient);
}

}  // namespace pga::train
