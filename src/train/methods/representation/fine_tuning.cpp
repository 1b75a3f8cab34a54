#include "train/methods/representation/fine_tuning.h"

#include <algorithm>
#include <functional>
#include <map>

#include "model/model.h"
#include "train/solvers/block_tuner.h"
#include "train/solvers/wrsvm_solver.h"
#include "train/validation/cross_validation.h"

namespace pga::train {
namespace {

constexpr size_t kMaxTuningRows = 20'000;
constexpr size_t kMaxTuningValues = 1 << 28;  // Each takes two bytes.
constexpr int kMaxEarlyStoppingEpochs = 6;

// Keeps the rows whose feature maps have the lowest hashes, so that their order does not matter.
TrainingSet sample_tuning_set(const RowReader& read_rows, const FeatureSpec& feature_spec,
                              const TrainOptions& options) {
  struct SampledRow {
    PackedFeatures feature_map;
    TrainingRow metadata;  // Without the features.
  };
  const size_t map_size = feature_spec.map.size();
  const size_t max_rows = std::min(kMaxTuningRows, kMaxTuningValues / map_size);
  std::multimap<std::pair<size_t, std::vector<std::string>>, SampledRow> sample;
  read_rows([&](std::span<const TrainingRow> rows) {
    for (const TrainingRow& row : rows) {
      model::check_feature_count(row.features.size(), map_size, feature_spec);
      PackedFeatures feature_map(row.features);
      auto key = std::pair(feature_map.get_hash(), row.labels);
      sample.emplace(std::move(key), SampledRow{std::move(feature_map),
                                                {.labels = row.labels,
                                                 .digest = row.digest,
                                                 .group = row.group,
                                                 .rejected = row.rejected}});
      if (sample.size() > max_rows) sample.erase(std::prev(sample.end()));
    }
  });
  TrainingSetBuilder builder;
  for (auto& [key, row] : sample) builder.add(Example{std::move(row.feature_map)}, row.metadata);
  // The sample may have fewer examples of a label than the table.
  return std::move(builder).build(std::min(options.min_examples, 2), get_noise_model(options));
}

// Fits a wrsvm without a hidden layer to `codes`, which has one row for each of `rows`.
model::DenseNetwork fit_linear_probe(const ExampleRefs& rows, const Matrix& codes,
                                     size_t label_count, TrainOptions options,
                                     const TrainContext& context) {
  std::vector<Example> encoded_examples;
  encoded_examples.reserve(rows.size());
  ExampleRefs encoded_rows;
  for (size_t row = 0; row < rows.size(); ++row) {
    encoded_rows.push_back(
        &encoded_examples.emplace_back(Example{.features = PackedFeatures(codes[row]),
                                               .labels = rows[row]->labels,
                                               .rejected = rows[row]->rejected}));
  }
  options.linear.hidden = 0;
  const SolverSettings settings{
      .regularization = options.regularization.value_or(kDefaultWrsvmRegularization),
      .draft = true};
  return fit_wrsvm(encoded_rows, label_count, settings, options, context);
}

}  // namespace

FineTuningResult fine_tune(const RowReader& read_rows, const model::LayerSequence& initial_layers,
                           const FeatureSpec& feature_spec, const TrainOptions& options,
                           const TrainContext& context) {
  const TrainingSet set = sample_tuning_set(read_rows, feature_spec, options);
  const size_t label_count = set.vocabulary.size();
  const auto seed = static_cast<uint64_t>(options.seed);
  const std::vector<Fold> folds = make_standard_folds(set, seed);
  const Fold fold = folds.empty() ? Fold{get_example_refs(set)} : folds.front();

  BlockTuner tuner(initial_layers, feature_spec.map, context.get_device());
  const model::DenseNetwork head =
      fit_linear_probe(fold.training, tuner.encode_rows(fold.training, context.subrange(0, 0.08)),
                       label_count, options, context.subrange(0.08, 0.1));
  const auto validate_block = [&](const TrainContext& validation_context) {
    const Matrix codes = tuner.encode_rows(fold.held_out, validation_context.subrange(0, 0.9));
    OutOfFoldMargins out_of_fold{fold.held_out, Matrix(codes.get_row_count(), label_count),
                                 find_labels_in_all_folds(set, {&fold, 1})};
    for (size_t row = 0; row < codes.get_row_count(); ++row) {
      std::ranges::copy(head.compute_margins(codes[row]), out_of_fold.margins[row].begin());
    }
    return validate_margins(set, std::move(out_of_fold), validation_context.subrange(0.9, 1)).score;
  };

  const PartialLabelLoss loss(
      std::bind_front(&WrsvmLoss::compute_gradient, WrsvmLoss(fold.training, label_count, options)),
      fold.training, options);
  std::mt19937_64 random(seed);
  const bool stops_early = !options.linear.passes;
  const int max_epochs = options.linear.passes.value_or(kMaxEarlyStoppingEpochs);
  FineTuningResult result;
  model::LayerSequence best_layers = initial_layers;
  ValidationScore best_score = validate_block(context.subrange(0.1, 0.12));
  for (int epoch = 1; epoch <= max_epochs; ++epoch) {
    const TrainContext epoch_context =
        context.subrange(0.12, 1).subrange((epoch - 1.0) / max_epochs, 1.0 * epoch / max_epochs);
    tuner.run_epoch(fold.training, head, loss, random, epoch_context.subrange(0, 0.9));
    if (stops_early) {
      const ValidationScore score = validate_block(epoch_context.subrange(0.9, 1));
      if (!score.is_better_than(best_score)) break;
      best_score = score;
    }
    best_layers = tuner.copy_layers();
    result.epoch_count = epoch;
  }
  result.encoder = std::make_unique<model::TunedBlock>(std::move(best_layers), feature_spec.map);
  if (result.epoch_count > 0) {
    for (const Example* row : fold.training)
      result.training_hashes.insert(row->features.get_hash());
  }
  return result;
}

}  // namespace pga::train
