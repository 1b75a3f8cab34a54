// The method mean_vector: a nearest class mean classifier, by default on sparse codes of a feature
// map. model/heads/mean_vector_head.h describes the classifier.

#include "train/methods/representation/mean_vector.h"

#include <algorithm>
#include <functional>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "common/text.h"
#include "labels/label.h"
#include "model/encoders/sparse_coder.h"
#include "tensor/vector_ops.h"
#include "train/data/normalization.h"
#include "train/solvers/dictionary_learning.h"

namespace pga::train {
namespace {

using model::LabelSums;
using model::MeanVectorHead;

constexpr size_t kDescriptorsPerAtom = 20;
constexpr int kOmittedIndex = -1;

std::unique_ptr<model::Encoder> train_sparse_coder(const PatchSampler& sample_patches,
                                                   FeatureMapShape input_shape,
                                                   const TrainOptions& options,
                                                   const TrainContext& context) {
  const MeanVectorOptions& settings = options.mean_vector;
  if (!settings.sparse_coding) return nullptr;
  Matrix descriptors = sample_patches({input_shape}, kDescriptorsPerAtom * settings.atoms);
  std::vector<float> center = compute_mean_patch(descriptors);
  for (size_t row = 0; row < descriptors.get_row_count(); ++row) {
    center_and_normalize(descriptors[row], center);
  }
  return std::make_unique<model::SparseCoder>(
      input_shape, std::move(center),
      learn_dictionary(descriptors, settings.atoms, settings.sparsity, context),
      model::SparseCoder::Pooling::kSumOfSignedRoots);
}

void accumulate_example(const Example& example, LabelSums& label_sums) {
  std::vector<float> features(label_sums.center.size());
  example.features.unpack(features);
  center_and_normalize(features, label_sums.center);
  for (const int label : example.labels) {
    add_scaled(label_sums.sums[label], 1, features);
    ++label_sums.counts[label];
  }
}

LabelSums compute_label_sums(const ExampleRefs& rows, size_t label_count,
                             const TrainContext& context) {
  LabelSums label_sums{.center = compute_feature_mean(rows, context),
                       .counts = std::vector<float>(label_count)};
  label_sums.sums = Matrix(label_count, label_sums.center.size());
  for (size_t row = 0; row < rows.size(); ++row) {
    context.report_progress(static_cast<double>(row) / static_cast<double>(rows.size()));
    accumulate_example(*rows[row], label_sums);
  }
  return label_sums;
}

Candidate prepare_mean_vector(const TrainingTask& task, const TrainContext& context) {
  const size_t label_count = task.set.vocabulary.size();
  const MarginFitter fit_fold = [&](const ExampleRefs& rows, double /*regularization*/,
                                    const TrainContext& fold_context) {
    return std::bind_front(&model::DenseNetwork::compute_margins,
                           compute_label_sums(rows, label_count, fold_context).to_network());
  };
  Candidate candidate{
      .settings = task.options,
      .validation = cross_validate(task.set, fit_fold, {.fixed = 0},
                                   static_cast<uint64_t>(task.options.seed), context)};
  candidate.fit = [&set = task.set, label_count, calibration = candidate.validation.calibration](
                      const TrainContext& fit_context) {
    return std::make_unique<MeanVectorHead>(
        compute_label_sums(get_example_refs(set), label_count, fit_context), calibration);
  };
  return candidate;
}

// Appends the new labels of `set` to `vocabulary`, or to `omitted_labels` if they have too few
// examples. Returns the index in `vocabulary` of each label of `set`, or kOmittedIndex.
std::vector<int> merge_vocabulary(const TrainingSet& set, int min_examples,
                                  std::vector<std::string>& vocabulary,
                                  std::vector<std::string>& omitted_labels) {
  std::unordered_map<std::string, int> index_by_key;
  for (const std::string& label : vocabulary) {
    index_by_key.emplace(labels::make_match_key(label), index_by_key.size());
  }
  std::vector<int> indices(set.vocabulary.size(), kOmittedIndex);
  for (size_t label = 0; label < indices.size(); ++label) {
    const std::string& name = set.vocabulary[label];
    if (const auto entry = index_by_key.find(labels::make_match_key(name));
        entry != index_by_key.end()) {
      indices[label] = entry->second;
    } else if (set.label_counts[label] >= min_examples) {
      indices[label] = static_cast<int>(vocabulary.size());
      vocabulary.push_back(name);
    } else {
      omitted_labels.push_back(name);
    }
  }
  labels::check_label_count(vocabulary.size());
  return indices;
}

// The index of the count with the smallest ratio to `count`.
size_t find_closest_count(std::span<const float> counts, float count) {
  const auto compute_ratio = [&](float other) { return std::max(other / count, count / other); };
  return std::ranges::min_element(counts, {}, compute_ratio) - counts.begin();
}

std::string make_extended_summary(const model::Model& base, size_t new_image_count,
                                  size_t label_count) {
  nlohmann::json summary = nlohmann::json::parse(base.get_summary());
  summary["images"] =
      std::min<size_t>(summary["images"].get<size_t>() + new_image_count, INT32_MAX);
  summary["labels"] = label_count;
  summary["held_out"] = nullptr;
  summary["settings"]["extend"] = true;
  return summary.dump();
}

}  // namespace

template <>
Trainer make_trainer<"mean_vector">() {
  return {.prepare = prepare_mean_vector, .train_encoder = train_sparse_coder};
}

MeanVectorExtension::MeanVectorExtension(const model::Model& base) : base_(base) {
  model::SavedHead saved = base.get_head().save();
  if (saved.type != MeanVectorHead::kType) {
    model::throw_invalid_model(format_text(R"(head has type "{}", but extend expects "{}")",
                                           saved.type, MeanVectorHead::kType));
  }
  const size_t label_count = base.get_vocabulary().size();
  encoder_ = model::load_encoder(saved.tensors, base.get_feature_spec().map);
  label_sums_ = LabelSums::load(saved.tensors, label_count);
  calibration_ = model::Calibration::load(saved.tensors, label_count);
}

TrainingResult MeanVectorExtension::finish(TrainingSetBuilder new_rows, int min_examples) && {
  TrainingSet set = std::move(new_rows).build(1);
  const size_t feature_count = label_sums_.center.size();
  model::check_feature_count(set.get_feature_count(), feature_count, base_.get_feature_spec());
  std::vector<std::string> vocabulary = base_.get_vocabulary();
  std::vector<std::string> omitted_labels;
  const std::vector<int> indices = merge_vocabulary(set, min_examples, vocabulary, omitted_labels);

  const std::vector<float> base_counts = label_sums_.counts;
  Matrix sums(vocabulary.size(), feature_count);
  std::ranges::copy(label_sums_.sums.get_values(), sums.get_values().begin());
  label_sums_.sums = std::move(sums);
  label_sums_.counts.resize(vocabulary.size());
  for (Example& example : set.examples) {
    for (int& label : example.labels) label = indices[label];
    std::erase(example.labels, kOmittedIndex);
    accumulate_example(example, label_sums_);
  }

  model::DecisionRule rule = base_.get_decision_rule();
  for (const float count : std::span(label_sums_.counts).subspan(base_counts.size())) {
    const size_t source_label = find_closest_count(base_counts, count);
    for (auto* values : {&calibration_.intercepts, &rule.thresholds, &rule.gains, &rule.costs}) {
      values->push_back((*values)[source_label]);
    }
  }
  std::string summary = make_extended_summary(base_, set.examples.size(), vocabulary.size());
  auto head = std::make_unique<MeanVectorHead>(std::move(label_sums_), std::move(calibration_));
  return {
      model::Model(base_.get_feature_spec(), std::move(vocabulary), std::move(rule),
                   model::attach_encoder(std::move(encoder_), std::move(head)), std::move(summary)),
      std::move(omitted_labels)};
}

}  // namespace pga::train
