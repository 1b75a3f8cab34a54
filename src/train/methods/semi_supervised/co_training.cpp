// Co-training (Blum and Mitchell 1998). Each label has one SVM on images and one on words. In each
// round, both move their most confident unlabelled rows to the shared training samples.

#include <algorithm>

#include "tensor/compute_device.h"
#include "train/methods/semi_supervised/two_view_method.h"

namespace pga::train {
namespace {

constexpr int kNegativesPerPositive = 3;

// The state of one label.
struct SamplePool {
  SvmSamples samples;
  RowIndices unlabelled;

  // Pseudo-labels one positive and several negatives, among the rows for which `is_eligible` holds.
  void label_most_confident(std::span<const float> predictions, const auto& is_eligible) {
    for (int step = 0; step <= kNegativesPerPositive; ++step) {
      const bool is_positive = step == 0;
      const auto best = std::ranges::max_element(unlabelled, {}, [&](size_t index) {
        return std::pair(is_eligible(index),
                         is_positive ? predictions[index] : -predictions[index]);
      });
      if (best == unlabelled.end() || !is_eligible(*best)) return;
      if (is_positive && predictions[*best] <= 0) continue;  // No row has positive evidence.
      samples.push_back({*best, is_positive});
      unlabelled.erase(best);
    }
  }
};

Matrix fit_co_training(const TwoViewData& data, const TwoViewSplit& split, double regularization,
                       const TrainContext& context) {
  std::vector<SamplePool> pools;
  pools.reserve(data.get_label_count());
  for (size_t label = 0; label < data.get_label_count(); ++label) {
    pools.push_back({get_labelled_samples(data, split.labelled, label), split.unlabelled});
  }
  const int round_count =
      split.unlabelled.empty() ? 0 : data.get_task().options.semi_supervised.rounds;
  const auto get_samples = [&](size_t label) { return pools[label].samples; };
  const auto has_words = [&](size_t index) { return !data.get_row(index).words.empty(); };
  const auto fit = [&](SvmInputs inputs, int round) {
    const double progress = round / (round_count + 1.0);
    return fit_svms(data, {inputs, regularization}, get_samples,
                    context.subrange(progress, progress));
  };
  for (int round = 0; round < round_count; ++round) {
    const Matrix image_predictions = fit(SvmInputs::kImage, round).predict(data);
    const Matrix word_predictions = fit(SvmInputs::kWords, round).predict(data);
    for_each_block(pools.size(), [&](size_t label) {
      pools[label].label_most_confident(image_predictions[label], [](size_t) { return true; });
      pools[label].label_most_confident(word_predictions[label], has_words);
    });
  }
  return fit(SvmInputs::kImage, round_count).image_weights;
}

Candidate prepare_co_training(const TrainingTask& task, const TrainContext& context) {
  const TwoViewData data(task, context.subrange(0, 0.2));
  const double regularization = task.options.regularization.value_or(kDefaultSvmRegularization);
  const auto fit = [&](const TwoViewSplit& split, const TrainContext& fit_context) {
    return fit_co_training(data, split, regularization, fit_context);
  };
  return prepare_image_only_model(data, regularization, fit, context.subrange(0.2, 1));
}

}  // namespace

template <>
Trainer make_trainer<"co_training">() {
  return {.prepare = prepare_co_training};
}

}  // namespace pga::train
