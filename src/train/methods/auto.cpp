// Model selection: validates the methods that suit the table on the same folds, and keeps the best.

#include <algorithm>
#include <map>
#include <utility>

#include "common/error.h"
#include "train/methods/kernel/blend.h"
#include "train/validation/decision_rule_fit.h"

namespace pga::train {
namespace {

constexpr MethodId kLinearMethod = "wrsvm";
constexpr MethodId kKernelMethod = "kernel";
constexpr MethodId kBlendMethod = "blend";

// The order breaks ties. The blend is last, because it reuses two earlier candidates.
std::vector<MethodId> list_suitable_methods(const TrainingSet& set) {
  std::vector<MethodId> methods{kLinearMethod, MethodId("logistic"), kKernelMethod};
  const auto is_multi_label = [](const Example& row) { return row.labels.size() > 1; };
  if (set.noise_model == LabelNoiseModel::kNone &&
      std::ranges::none_of(set.examples, is_multi_label)) {
    methods.push_back(MethodId("siamese"));
  }
  methods.push_back(kBlendMethod);
  return methods;
}

void check_has_held_out_labels(const TrainingTask& task) {
  const auto has_label = [](const Example* row) { return !row->labels.empty(); };
  for (const Fold& fold : make_standard_folds(task.set, task.options.seed)) {
    if (std::ranges::any_of(fold.held_out, has_label)) return;
  }
  throw Error(sqlstate::kDataException, "no labelled row can be held out to compare methods",
              "Label more images, choose another group_column, or name one method.");
}

EvaluationReport evaluate_at_top_k(const TrainingTask& task, const ValidationResult& validation,
                                   const TrainContext& context) {
  const model::DecisionRule rule =
      fit_decision_rule(validation.probabilities, task.set, task.options, context.subrange(0, 0.5));
  return validation.evaluate(task.set, rule, task.options.top_k, context.subrange(0.5, 1));
}

EvaluationReport evaluate_on_standard_folds(const TrainingTask& task, const Candidate& candidate,
                                            const TrainContext& context) {
  if (!candidate.validate_on_folds) return evaluate_at_top_k(task, candidate.validation, context);
  return evaluate_at_top_k(task, candidate.validate_on_folds(context.subrange(0, 0.8)),
                           context.subrange(0.8, 1));
}

Candidate prepare_auto(const TrainingTask& task, const TrainContext& context) {
  check_has_held_out_labels(task);
  const std::vector<MethodId> methods = list_suitable_methods(task.set);
  const double progress_per_method = 1 / static_cast<double>(methods.size());
  std::vector<MethodScore> comparison;
  std::map<size_t, Candidate> candidates;  // By MethodId::index.
  for (const MethodId method : methods) {
    const auto done_count = static_cast<double>(comparison.size());
    const TrainContext method_context =
        context.subrange(done_count * progress_per_method, (done_count + 1) * progress_per_method);
    const TrainContext prepare_context = method_context.subrange(0, 0.9);
    const Candidate& candidate = candidates[method.index] =
        method == kBlendMethod
            ? blend_candidates(task, candidates.at(kKernelMethod.index),
                               candidates.at(kLinearMethod.index), prepare_context)
            : prepare_candidate(method, task, prepare_context);
    comparison.push_back(
        {method, evaluate_on_standard_folds(task, candidate, method_context.subrange(0.9, 1))});
  }
  // Macro F1 alone has high variance on rare labels, so mAP is added to it.
  std::ranges::stable_sort(comparison, std::greater(), [&](const MethodScore& score) {
    return score.report.map +
           (task.options.optimize == RuleObjective::kMacroF1 ? score.report.f1 : 0);
  });
  Candidate best = std::move(candidates.at(comparison.front().method.index));
  best.comparison = std::move(comparison);
  return best;
}

}  // namespace

template <>
Trainer make_trainer<"auto">() {
  return {.prepare = prepare_auto};
}

}  // namespace pga::train
