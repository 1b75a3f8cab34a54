#include "train/data/two_view_data.h"

#include <algorithm>

#include "common/error.h"
#include "common/text.h"
#include "train/data/normalization.h"

namespace pga::train {
namespace {

constexpr int kDefaultRank = 2000;
// Wider than the initial kernel of the method `kernel`, because few rows are labelled.
constexpr double kDefaultGamma = 0.5;
// Bounds the size of the matrix of image features.
constexpr size_t kMaxImageFeatureValues = 400'000'000;

ExampleRefs collect_labelled_and_unlabelled(const TrainingTask& task) {
  const TrainingSet& set = task.set;
  if (task.options.method->words == WordInput::kRequired && set.words.empty()) {
    throw Error(
        sqlstate::kDataException,
        "no word in column " + quote_name(task.options.words_column) + " is on several of the rows",
        "Name a column of tags or captions with words_column, or choose a method that needs none.");
  }
  ExampleRefs rows = get_example_refs(set);
  for (const Example& row : set.unlabelled) rows.push_back(&row);
  return rows;
}

model::KernelExpansion select_basis(const ExampleRefs& rows, const TrainingTask& task,
                                    const TrainContext& context) {
  const KernelOptions& kernel = task.options.kernel;
  const size_t rank = std::clamp<size_t>(kMaxImageFeatureValues / rows.size(), 1,
                                         kernel.rank.value_or(kDefaultRank));
  model::KernelExpansion basis{.center = compute_feature_mean(rows, context),
                               .gamma = static_cast<float>(kernel.gamma.value_or(kDefaultGamma))};
  basis.landmarks = unpack_normalized(
      sample_landmarks(rows, task.set.vocabulary.size(), rank, task.options.seed), basis.center);
  return basis;
}

}  // namespace

TwoViewData::TwoViewData(const TrainingTask& task, const TrainContext& context)
    : task_(task),
      rows_(collect_labelled_and_unlabelled(task)),
      basis_(select_basis(rows_, task, context)),
      feature_map_(basis_, context.subrange(0, 0.1)),
      image_features_(rows_.size(), basis_.landmarks.get_row_count()) {
  const auto store_batch = [&](size_t first_row, const Matrix& features) {
    std::ranges::copy(features.get_values(), image_features_[first_row].data());
  };
  feature_map_.for_each_batch(rows_, store_batch, context.subrange(0.1, 1));
}

bool TwoViewData::has_label(size_t index, size_t label) const {
  return std::ranges::binary_search(get_row(index).labels, label);
}

TrainOptions TwoViewData::get_settings() const {
  TrainOptions settings = task_.options;
  settings.kernel = {.gamma = settings.kernel.gamma.value_or(kDefaultGamma),
                     .rank = settings.kernel.rank.value_or(kDefaultRank)};
  return settings;
}

TwoViewSplit TwoViewData::make_split(const ExampleRefs& training,
                                     const ExampleRefs& left_out) const {
  TwoViewSplit split;
  std::vector<bool> is_group_left_out(size());
  for (const Example* row : training) split.labelled.push_back(task_.set.get_index(row));
  for (const Example* row : left_out) {
    split.left_out.push_back(task_.set.get_index(row));
    is_group_left_out[row->group] = true;
  }
  for (size_t index = task_.set.examples.size(); index < size(); ++index) {
    (is_group_left_out[get_row(index).group] ? split.left_out : split.unlabelled).push_back(index);
  }
  return split;
}

model::KernelExpansion TwoViewData::make_expansion(const Matrix& weights) const {
  model::KernelExpansion expansion = basis_;
  expansion.coefficients = feature_map_.compute_coefficients(transpose(weights));
  return expansion;
}

}  // namespace pga::train
