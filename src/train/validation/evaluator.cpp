#include "train/validation/evaluator.h"

#include "common/error.h"

namespace pga::train {

Evaluator::Evaluator(const model::Model& model, std::optional<int> top_k)
    : model_(model),
      top_k_(top_k),
      stores_scores_(std::ssize(model.get_vocabulary()) <= model.get_feature_count()) {
  model::check_top_k(top_k);
}

void Evaluator::add(const TrainingRow& row) {
  StoredRow& stored = rows_.emplace_back(StoredRow{.labels = labels_.add_row(row.labels)});
  if (stores_scores_) {
    stored.values = model_.compute_scores(row.features, row.words);
  } else {
    stored.values = row.features;
    stored.words = row.words;
  }
}

EvaluationReport Evaluator::compute_report(const TrainContext& context) const {
  if (labels_.size() == 0) {
    throw Error(sqlstate::kInvalidParameterValue, "there are no labels to compare with",
                "Give some rows both a readable image and at least one label.");
  }
  // Labels outside the model's vocabulary are appended to it, and score 0 on every row.
  constexpr int kNotInModel = -1;
  std::vector<std::string> names = model_.get_vocabulary();
  std::vector<int> index_by_id(labels_.size(), kNotInModel);
  for (int index = 0; index < std::ssize(names); ++index) {
    if (const std::optional<int> id = labels_.find(names[index])) index_by_id[*id] = index;
  }
  for (int id = 0; id < labels_.size(); ++id) {
    if (index_by_id[id] != kNotInModel) continue;
    index_by_id[id] = static_cast<int>(names.size());
    names.push_back(labels_.get_spelling(id));
  }

  const auto score_row = [&](size_t index) {
    const StoredRow& stored = rows_[index];
    ScoredRow row{.scores = stores_scores_ ? stored.values
                                           : model_.compute_scores(stored.values, stored.words)};
    row.predicted_labels = model_.get_decision_rule().select_labels(row.scores, top_k_);
    row.scores.resize(names.size());
    for (const int id : stored.labels) row.true_labels.push_back(index_by_id[id]);
    return row;
  };
  return compute_metrics(names, rows_.size(), score_row, context);
}

}  // namespace pga::train
