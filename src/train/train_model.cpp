#include "train/train_model.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "common/text.h"
#include "train/methods/zero_shot/name_prior.h"
#include "train/solvers/partial_label_loss.h"
#include "train/validation/decision_rule_fit.h"

namespace pga::train {
namespace {

using nlohmann::json;

json summarize_metrics(const EvaluationReport& report) {
  if (report.labels == 0) return nullptr;
  return {{"images", report.images}, {"precision", report.precision}, {"recall", report.recall},
          {"f1", report.f1},         {"image_f1", report.image_f1},   {"map", report.map}};
}

// Includes the most frequent labels, up to half of the size limit of a model's summary.
json summarize_label_counts(std::vector<LabelReport> labels) {
  constexpr size_t kMaxBytes = 1 << 15;
  std::ranges::stable_sort(labels, std::greater(), &LabelReport::support);
  json counts = json::object();
  size_t byte_count = 0;
  for (const LabelReport& label : labels) {
    const json entry = {{label.label, {label.support, label.predicted, label.correct}}};
    byte_count += entry.dump().size();
    if (byte_count > kMaxBytes) break;
    counts.update(entry);
  }
  return counts;
}

json make_summary(const TrainingTask& task, const Candidate& candidate,
                  const EvaluationReport& held_out) {
  json summary = {{"method", candidate.settings.method->name},
                  {"backbone", task.feature_spec.backbone},
                  {"images", task.set.examples.size() + task.set.unlabelled.size()},
                  {"labels", task.set.vocabulary.size()},
                  {"held_out", summarize_metrics(held_out)},
                  {"settings", json::parse(pga::to_json(candidate.settings))}};
  if (held_out.labels > 0) {
    summary["held_out"]["per_label"] = summarize_label_counts(held_out.per_label);
  }
  if (task.options.has_partial_labels()) {
    summary["missing_share"] = candidate.validation.noise.missing_rate;
  }
  for (const auto& [method, report] : candidate.comparison) {
    summary["comparison"].emplace_back(summarize_metrics(report))["method"] = method->name;
  }
  return summary;
}

std::string format_comparison(std::span<const MethodScore> comparison, int top_k) {
  if (comparison.empty()) return {};
  std::string text =
      format_text("kept the first of these methods, by held-out rows at {} an image:",
                  format_count(top_k, "label"));
  for (const auto& [method, report] : comparison) {
    text += format_text("\n{}: F1 {:.3f}, per-image F1 {:.3f}, mAP {:.3f}", method->name, report.f1,
                        report.image_f1, report.map);
  }
  return text;
}

}  // namespace

TrainingResult train_model(TrainingSetBuilder builder, const FeatureSpec& feature_spec,
                           const TrainOptions& options, const TrainContext& context,
                           std::unique_ptr<model::Encoder> encoder) {
  context.report_progress(0);
  TrainingSet set = std::move(builder).build(options.min_examples, get_noise_model(options));
  const TrainingTask task{set, feature_spec, options};
  Candidate candidate = prepare_candidate(task, context.subrange(0, 0.75));
  const double name_strength = context.get_text_embedder() && options.uses_name_prior()
                                   ? add_name_prior(candidate, set, context.subrange(0.75, 0.8))
                                   : 0;
  const ValidationResult& validation = candidate.validation;
  model::DecisionRule rule =
      fit_decision_rule(validation.probabilities, set, options, context.subrange(0.8, 0.81));
  json summary = make_summary(
      task, candidate, validation.evaluate(set, rule, std::nullopt, context.subrange(0.81, 0.82)));
  if (name_strength > 0) summary["name_strength"] = name_strength;

  std::unique_ptr<model::Head> head =
      model::attach_encoder(std::move(encoder), candidate.fit(context.subrange(0.82, 1)));
  if (head->reads_words()) summary["words_column"] = options.words_column;
  context.report_progress(1);
  return {model::Model(feature_spec, std::move(set.vocabulary), std::move(rule), std::move(head),
                       summary.dump()),
          std::move(set.omitted_labels), format_comparison(candidate.comparison, options.top_k)};
}

}  // namespace pga::train
