// Learning from a click log, in which each row counts the clicks on an image for a query. It drops
// the (image, query) pairs that are probably wrong, and trains another method on the rest.

#include <algorithm>
#include <cmath>
#include <functional>
#include <nlohmann/json.hpp>
#include <numeric>

#include "common/text.h"
#include "train/data/click_log.h"
#include "train/label_quality/label_errors.h"
#include "train/train_model.h"

namespace pga::train {
namespace {

constexpr size_t kMaxPairsInNotice = 20;

// Divides the odds of each error by its click count, relative to the geometric mean count.
void weight_by_clicks(std::span<LabelError> errors,
                      const std::function<double(const LabelError&)>& get_click_count) {
  double mean_log_count = 0;
  for (const LabelError& error : errors) {
    mean_log_count += std::log(get_click_count(error)) / static_cast<double>(errors.size());
  }
  for (LabelError& error : errors) {
    const double wrong_weight = error.probability * std::exp(mean_log_count);
    error.probability = static_cast<float>(
        wrong_weight / (wrong_weight + (1 - error.probability) * get_click_count(error)));
  }
}

// Returns the most probable errors first. Losing a hard example costs more than keeping a wrong
// one, so the threshold is above 0.5. Each query keeps its best few images, which may be too few to
// predict each other.
std::vector<LabelError> select_pairs_to_drop(std::vector<LabelError> errors,
                                             std::span<const int64_t> image_counts,
                                             int min_examples) {
  constexpr float kDropThreshold = 0.8F;
  constexpr int64_t kProtectedImageCount = 4;
  std::ranges::stable_sort(errors, std::greater(), &LabelError::probability);
  std::vector remaining_counts(image_counts.begin(), image_counts.end());
  std::vector<LabelError> dropped;
  for (const LabelError& error : errors) {
    const auto min_count = std::max<int64_t>(
        min_examples, std::min(image_counts[error.label] / 2, kProtectedImageCount));
    if (error.probability < kDropThreshold || remaining_counts[error.label] <= min_count) continue;
    --remaining_counts[error.label];
    dropped.push_back(error);
  }
  return dropped;
}

struct DroppedPairs {
  nlohmann::json counts;  // For the model's summary, which must not contain row keys.
  std::string notice;
};

DroppedPairs drop_improbable_pairs(ClickLog& log, const TrainOptions& options,
                                   const TrainContext& context) {
  TrainingSet set = log.release_examples(options.min_examples)
                        .build(options.min_examples, LabelNoiseModel::kMissingOrWrong);
  std::vector<LabelError> errors = find_label_errors(set, options, context);
  std::erase_if(errors, [](const LabelError& error) { return !error.is_listed; });
  const auto get_clicks = [&](const LabelError& error) -> const ClickTotal& {
    return log.get_clicks(*error.row, set.vocabulary[error.label]);
  };
  weight_by_clicks(errors, [&](const LabelError& error) { return get_clicks(error).count; });
  errors = select_pairs_to_drop(std::move(errors), set.label_counts, options.min_examples);

  const int64_t pair_count = std::reduce(set.label_counts.begin(), set.label_counts.end());
  std::string notice = format_text("dropped {} of {} of an image and a query as improbable",
                                   errors.size(), format_count(pair_count, "pair"));
  for (size_t i = 0; i < errors.size(); ++i) {
    const std::string& query = set.vocabulary[errors[i].label];
    if (i < kMaxPairsInNotice) {
      const ClickTotal& clicks = get_clicks(errors[i]);
      notice += format_text("\n{}{}{}, clicks: {:g}", clicks.key, clicks.key.empty() ? "" : ": ",
                            quote_name(query), clicks.count);
    }
    log.remove_query(*errors[i].row, query);
  }
  if (errors.size() > kMaxPairsInNotice) {
    notice += format_text("\nand {} more", errors.size() - kMaxPairsInNotice);
  }
  log.restore_examples(std::move(set));
  return {{{"pairs", pair_count}, {"dropped", errors.size()}}, notice};
}

TrainingResult train_from_clicks(const RowReader& read_rows, const FeatureSpec& feature_spec,
                                 const TrainOptions& options, const TrainContext& context) {
  constexpr double kCleaningProgress = 0.4;
  ClickLog log;
  read_rows([&](std::span<const TrainingRow> rows) {
    for (const TrainingRow& row : rows) log.add(row);
  });
  DroppedPairs dropped =
      drop_improbable_pairs(log, options, context.subrange(0, kCleaningProgress));

  TrainOptions final_options = options;
  final_options.method = options.clicks.finish;
  TrainingResult result = train_model(log.release_examples(options.min_examples), feature_spec,
                                      final_options, context.subrange(kCleaningProgress, 1));

  // The summary describes this method, with the regularization that the final one selected.
  nlohmann::json summary = nlohmann::json::parse(result.model.get_summary());
  TrainOptions settings = options;
  settings.regularization = summary["settings"]["regularization"].get<double>();
  summary["method"] = settings.method->name;
  summary["settings"] = nlohmann::json::parse(pga::to_json(settings));
  summary["clicks"] = std::move(dropped.counts);
  result.model.set_summary(summary.dump());
  result.omitted_labels = log.list_queries_except(result.model.get_vocabulary());
  result.notice = std::move(dropped.notice);
  return result;
}

}  // namespace

template <>
Trainer make_trainer<"clicks">() {
  return {.train = train_from_clicks};
}

}  // namespace pga::train
