// Weak supervision. A row's labels are its words that the option `classes` lists, and an SVM learns
// to predict each from the image and the other words. The highest-scoring rows without the word are
// probably false negatives, so a second SVM trains without them. It is distilled into a
// least-squares regression on images.

#include <algorithm>

#include "model/word_index.h"
#include "train/methods/semi_supervised/two_view_method.h"
#include "train/solvers/kernel_pca.h"

namespace pga::train {
namespace {

// Stronger than for curated labels, because many words are wrong.
constexpr double kDefaultRegularization = 0.5;

// Drops at most half of the negatives, so that a frequent word keeps some.
SvmSamples drop_top_negatives(SvmSamples samples, std::span<const float> predictions,
                              double dropped_per_positive) {
  const auto negatives = std::ranges::stable_partition(samples, &SvmSample::is_positive);
  std::ranges::stable_sort(negatives, {},
                           [&](const SvmSample& sample) { return predictions[sample.index]; });
  const auto positive_count = static_cast<double>(samples.size() - negatives.size());
  const size_t dropped_count =
      std::min(static_cast<size_t>(dropped_per_positive * positive_count), negatives.size() / 2);
  samples.resize(samples.size() - dropped_count);
  return samples;
}

Candidate prepare_weak(const TrainingTask& task, const TrainContext& context) {
  const TwoViewData data(task, context.subrange(0, 0.15));
  const KernelPca pca(data, context.subrange(0.15, 0.25));
  SvmSettings teacher{SvmInputs::kBoth,
                      task.options.regularization.value_or(kDefaultRegularization)};
  const model::WordIndex words(task.set.words);
  for (const std::string& label : task.set.vocabulary) {
    teacher.masked_words.push_back(words.find(label));
  }

  const auto fit = [&](const TwoViewSplit& split, const TrainContext& fit_context) {
    const Matrix predictions =
        fit_svms(data, teacher, split, fit_context.subrange(0, 0.45)).predict(data);
    const auto get_samples = [&](size_t label) {
      return drop_top_negatives(get_labelled_samples(data, split.labelled, label),
                                predictions[label], task.options.semi_supervised.drop);
    };
    return pca.distill(fit_svms(data, teacher, get_samples, fit_context.subrange(0.45, 0.9)), split,
                       fit_context.subrange(0.9, 1));
  };
  Candidate candidate =
      prepare_image_only_model(data, teacher.regularization, fit, context.subrange(0.25, 1));
  // The vocabulary lists the classes, and the summary has a size limit.
  candidate.settings.semi_supervised.classes.reset();
  return candidate;
}

}  // namespace

template <>
Trainer make_trainer<"weak">() {
  return {.prepare = prepare_weak};
}

}  // namespace pga::train
