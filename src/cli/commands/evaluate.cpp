// pg_annotate evaluate: prints the metrics of annotate.evaluate().

#include <iostream>
#include <utility>

#include "cli/commands/dataset_options.h"
#include "cli/output.h"
#include "cli/progress.h"

namespace pga::cli {
namespace {

struct EvaluateOptions {
  DatasetOptions dataset;
  std::string model;
  int top_k = 5;
  bool per_label = false;
};

void print_label_metrics(const Json& label_metrics) {
  Json rows = Json::array();
  for (const Json& metrics : label_metrics) {
    Json& row = rows.emplace_back();
    // jsonb does not preserve the order of keys.
    for (const char* name : {"label", "support", "predicted", "correct", "precision", "recall",
                             "f1", "average_precision"}) {
      row[name] = metrics.at(name);
    }
  }
  std::cout << '\n';
  print_table(rows);
}

ExitCode run_evaluate(const EvaluateOptions& options, const CommonOptions& common) {
  Database database(common.dsn);
  database.cancel_on_interrupt();
  const DatasetOptions dataset = options.dataset.resolve_defaults(database);
  Json metrics = query_row_with_progress(
      database, common.dsn, "SELECT * FROM annotate.evaluate($1, $2, nullif($3, 0), $4, $5)",
      {dataset.table, options.model, options.top_k, dataset.image_column, dataset.labels_column});
  if (common.json) {
    print_json(metrics);
  } else {
    const Json label_metrics = std::exchange(metrics.at("per_label"), nullptr);
    print_fields(metrics);
    if (options.per_label) print_label_metrics(label_metrics);
  }
  return ExitCode::kSuccess;
}

}  // namespace

CommandHandler register_evaluate_command(CLI::App& command) {
  const auto options = std::make_shared<EvaluateOptions>();
  options->dataset.add_options(command);
  add_model_option(command, options->model);
  command
      .add_option("-k,--top-k", options->top_k,
                  "Labels predicted per image; 0 for those that pass the thresholds")
      ->check(CLI::Range(0, 65535))
      ->capture_default_str();
  command.add_flag("--per-label", options->per_label, "Adds each label's metrics");
  add_examples(command, {"--table test_photos --model birds@2 --per-label"});
  return [options](const CommonOptions& common) { return run_evaluate(*options, common); };
}

}  // namespace pga::cli
