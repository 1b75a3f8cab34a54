// The entry points of train_model.h that read rows.

#include <algorithm>
#include <unordered_set>

#include "labels/label.h"
#include "model/word_index.h"
#include "nn/torch_executor.h"
#include "nn/weights.h"
#include "spec/backbone_spec.h"
#include "tensor/compute_device.h"
#include "train/methods/representation/fine_tuning.h"
#include "train/methods/representation/mean_vector.h"
#include "train/train_model.h"

namespace pga::train {
namespace {

// With an `encoder`, stores its codes instead of the features. `training_only_hashes` holds the
// PackedFeatures hashes of the rows to which the encoder was fitted.
TrainingSetBuilder read_examples(const RowReader& read_rows, const model::Encoder* encoder,
                                 const FeatureSpec& feature_spec,
                                 const std::unordered_set<size_t>& training_only_hashes = {}) {
  TrainingSetBuilder builder;
  read_rows([&](std::span<const TrainingRow> rows) {
    std::vector<std::vector<float>> codes(encoder != nullptr ? rows.size() : 0);
    for_each_block(codes.size(), [&](size_t row) {
      model::check_feature_count(rows[row].features.size(), feature_spec.map.size(), feature_spec);
      codes[row] = encoder->encode(rows[row].features);
    });
    for (size_t row = 0; row < rows.size(); ++row) {
      const std::vector<float>& features = rows[row].features;
      const bool is_training_only =
          !training_only_hashes.empty() &&
          training_only_hashes.contains(PackedFeatures(features).get_hash());
      builder.add({.features = PackedFeatures(codes.empty() ? features : codes[row]),
                   .is_training_only = is_training_only},
                  rows[row]);
    }
  });
  return builder;
}

// A row's labels are the `classes` among its words. A row without words is unlabelled.
TrainingSetBuilder read_examples_labelled_by_words(const RowReader& read_rows,
                                                   const std::vector<std::string>& classes) {
  const model::WordIndex class_index(classes);
  TrainingSetBuilder builder;
  builder.declare_labels(classes);
  read_rows([&](std::span<const TrainingRow> rows) {
    for (TrainingRow row : rows) {
      row.labels.clear();
      for (const std::string& word : row.words) {
        if (const auto index = class_index.find(word)) row.labels.push_back(classes[*index]);
      }
      row.is_labelled = std::ranges::any_of(row.words, labels::is_valid_label);
      builder.add(row);
    }
  });
  return builder;
}

PatchSampler make_patch_sampler(const RowReader& read_rows, const FeatureSpec& feature_spec,
                                int64_t seed) {
  return [&read_rows, &feature_spec, seed](const model::PatchGrid& grid, size_t count) {
    PatchReservoir reservoir(grid, count, seed);
    read_rows([&](std::span<const TrainingRow> rows) {
      for (const TrainingRow& row : rows) {
        model::check_feature_count(row.features.size(), feature_spec.map.size(), feature_spec);
        reservoir.add(row.features);
      }
    });
    return std::move(reservoir).finish();
  };
}

model::LayerSequence load_last_block(const Manifest& manifest) {
  const nn::MappedWeights weights(manifest);
  const nn::Network network = nn::build_network(manifest, weights.get_tensors());
  model::LayerSequence block;
  for (const nn::Layer& layer :
       std::span(network.layers).subspan(network.named_outputs.at(std::string(kTrunkLayer)))) {
    block.push_back(nn::copy_layer(layer, at::kFloat));
  }
  return block;
}

}  // namespace

TrainingResult train_from_rows(const RowReader& read_rows, const FeatureSpec& feature_spec,
                               const TrainOptions& options, const TrainContext& context) {
  constexpr double kEncoderProgress = 0.5;
  const Trainer trainer = get_trainer(options.method);
  if (trainer.train != nullptr) return trainer.train(read_rows, feature_spec, options, context);

  std::unique_ptr<model::Encoder> encoder;
  if (trainer.train_encoder != nullptr) {
    encoder =
        trainer.train_encoder(make_patch_sampler(read_rows, feature_spec, options.seed),
                              feature_spec.map, options, context.subrange(0, kEncoderProgress));
  }
  const TrainContext head_context = context.subrange(encoder ? kEncoderProgress : 0, 1);
  const auto& classes = options.semi_supervised.classes;
  TrainingSetBuilder builder = classes ? read_examples_labelled_by_words(read_rows, *classes)
                                       : read_examples(read_rows, encoder.get(), feature_spec);
  return train_model(std::move(builder), feature_spec, options, head_context, std::move(encoder));
}

TrainingResult train_fine_tuned(const RowReader& read_rows, const Manifest& manifest,
                                const FeatureSpec& feature_spec, TrainOptions options,
                                const TrainContext& context) {
  constexpr double kFineTuningProgress = 0.9;
  FineTuningResult tuned = fine_tune(read_rows, load_last_block(manifest), feature_spec, options,
                                     context.subrange(0, kFineTuningProgress));
  options.linear.passes = tuned.epoch_count;
  TrainingSetBuilder builder =
      read_examples(read_rows, tuned.encoder.get(), feature_spec, tuned.training_hashes);
  return train_model(std::move(builder), feature_spec, options,
                     context.subrange(kFineTuningProgress, 1), std::move(tuned.encoder));
}

TrainingResult extend_with_rows(const RowReader& read_rows, const model::Model& base,
                                int min_examples) {
  MeanVectorExtension extension(base);
  TrainingSetBuilder builder =
      read_examples(read_rows, extension.get_encoder(), base.get_feature_spec());
  return std::move(extension).finish(std::move(builder), min_examples);
}

}  // namespace pga::train
