#include "train/label_quality/label_errors.h"

#include <algorithm>
#include <deque>
#include <tuple>

#include "common/error.h"
#include "train/parallel_tasks.h"
#include "train/solvers/wrsvm_solver.h"
#include "train/validation/folds.h"

namespace pga::train {
namespace {

using model::DenseNetwork;

// The examples of a training set, without their probable false positives.
class CleanedExamples {
 public:
  CleanedExamples(const TrainingSet& set, std::span<const LabelError> errors)
      : set_(set), cleaned_(get_example_refs(set)) {
    for (const LabelError& error : errors) {
      if (!error.is_probable_false_positive()) continue;
      const Example*& row = cleaned_[set.get_index(error.row)];
      if (row->labels.size() == 1) {
        row = nullptr;
        continue;
      }
      if (row == error.row) row = &edited_copies_.emplace_back(*row);
      std::erase(edited_copies_.back().labels, error.label);
    }
  }

  // Returns the cleaned versions of `rows`, or `rows` if none would remain.
  ExampleRefs clean_rows(const ExampleRefs& rows) const {
    ExampleRefs result;
    for (const Example* row : rows) {
      if (const Example* cleaned = cleaned_[set_.get_index(row)]) result.push_back(cleaned);
    }
    return result.empty() ? rows : result;
  }

 private:
  const TrainingSet& set_;
  ExampleRefs cleaned_;  // Null for a row that has lost all its labels.
  std::deque<Example> edited_copies_;
};

std::vector<float> compute_row_margins(const DenseNetwork& network, const Example& row) {
  std::vector<float> features(row.features.size());
  row.features.unpack(features);
  return network.compute_margins(features);
}

// Takes a strided sample of the held-out rows, because all their margins may not fit in memory.
OutOfFoldMargins sample_margins(const TrainingSet& set, std::span<const Fold> folds,
                                std::span<const DenseNetwork> networks,
                                const TrainContext& context) {
  const size_t stride = 1 + (set.examples.size() - 1) / get_max_held_out_rows(set);
  OutOfFoldMargins sample{.informative = find_labels_in_all_folds(set, folds)};
  std::vector<const DenseNetwork*> network_by_row;
  for (size_t fold = 0; fold < folds.size(); ++fold) {
    for (size_t row = 0; row < folds[fold].held_out.size(); row += stride) {
      sample.rows.push_back(folds[fold].held_out[row]);
      network_by_row.push_back(&networks[fold]);
    }
  }
  sample.margins = Matrix(sample.rows.size(), set.vocabulary.size());
  for (size_t row = 0; row < sample.rows.size(); ++row) {
    context.check_cancelled();
    std::ranges::copy(compute_row_margins(*network_by_row[row], *sample.rows[row]),
                      sample.margins[row].begin());
  }
  return sample;
}

// Trains without the probable false positives among `known_errors`.
std::vector<LabelError> score_out_of_fold(const TrainingSet& set,
                                          std::span<const LabelError> known_errors,
                                          const TrainOptions& options,
                                          const TrainContext& context) {
  const std::vector<Fold> folds = make_folds(set, set.examples.size(), options.seed);
  if (folds.empty()) {
    throw Error(sqlstate::kDataException, "no labelled row can be held out to judge its labels",
                "Label more images that differ, or choose another group_column.");
  }
  const CleanedExamples cleaned(set, known_errors);
  const SolverSettings settings{kDefaultWrsvmRegularization, /*draft=*/true};
  std::vector<DenseNetwork> networks(folds.size());
  const auto fit_fold = [&](size_t fold, const TrainContext& fold_context) {
    networks[fold] = fit_wrsvm(cleaned.clean_rows(folds[fold].training), set.vocabulary.size(),
                               settings, options, fold_context);
  };
  run_tasks(folds.size(), fit_fold, context.subrange(0, 0.8));

  const TrainContext calibration_context = context.subrange(0.8, 0.9);
  const LabelErrorScorer scorer(set, sample_margins(set, folds, networks, calibration_context),
                                options, calibration_context);
  std::vector<std::vector<LabelError>> errors_by_fold(folds.size());
  const auto score_fold = [&](size_t fold, const TrainContext& fold_context) {
    for (const Example* row : folds[fold].held_out) {
      fold_context.check_cancelled();
      scorer.append_errors(*row, compute_row_margins(networks[fold], *row), errors_by_fold[fold]);
    }
  };
  run_tasks(folds.size(), score_fold, context.subrange(0.9, 1));

  std::vector<LabelError> errors;
  for (const auto& fold_errors : errors_by_fold) errors.append_range(fold_errors);
  return errors;
}

}  // namespace

std::vector<LabelError> find_label_errors(const TrainingSet& set, const TrainOptions& options,
                                          const TrainContext& context) {
  std::vector<LabelError> errors = score_out_of_fold(set, {}, options, context.subrange(0, 0.5));
  if (std::ranges::none_of(errors, &LabelError::is_probable_false_positive)) return errors;
  // Different folds, so that the same few neighbors do not decide a row's score twice.
  TrainOptions reseeded = options;
  ++reseeded.seed;
  return score_out_of_fold(set, errors, reseeded, context.subrange(0.5, 1));
}

SuspectsResult find_suspects(const RowReader& read_rows, const SuspectsOptions& options,
                             const TrainContext& context) {
  TrainingSetBuilder builder;
  std::vector<std::string> keys;
  read_rows([&](std::span<const TrainingRow> rows) {
    for (const TrainingRow& row : rows) {
      builder.add(row);
      keys.push_back(row.key);
    }
  });
  const int min_examples = options.training.min_examples;
  SuspectsResult result{.omitted_labels = builder.get_labels().list_rare_labels(min_examples)};
  if (std::ssize(result.omitted_labels) == builder.get_labels().size()) return result;

  const TrainingSet set = std::move(builder).build(min_examples, LabelNoiseModel::kMissingOrWrong);
  std::vector<LabelError> errors = find_label_errors(set, options.training, context);
  std::erase_if(errors,
                [](const LabelError& error) { return error.probability < kMinErrorProbability; });
  std::ranges::sort(errors, {}, [&](const LabelError& error) {
    return std::tuple(-error.probability, std::string_view(keys[error.row->input_index]),
                      error.label);
  });
  errors.resize(std::min<size_t>(errors.size(), options.max_suspects));
  for (const LabelError& error : errors) {
    result.suspects.push_back({keys[error.row->input_index], set.vocabulary[error.label],
                               error.is_listed, error.probability});
  }
  return result;
}

}  // namespace pga::train
