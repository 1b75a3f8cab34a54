#include "cli/commands/dataset_options.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "spec/method_registry.h"

namespace pga::cli {
namespace {

struct TrainArguments {
  DatasetOptions source;
  std::string method{kDefaultMethod->name};
  std::string model;
  std::optional<std::string> backbone;
  std::optional<std::string> words_column;
  std::vector<std::string> options;  // Each is NAME=VALUE.
  std::vector<std::string> names;
  std::vector<std::string> descriptions_by_label;  // Each is LABEL=TEXT.
};

std::pair<std::string, std::string> split_key_value(const std::string& option,
                                                    const std::string& pair) {
  const size_t equals = pair.find('=');
  if (equals == std::string::npos) throw CLI::ValidationError(option, "write NAME=VALUE");
  return {pair.substr(0, equals), pair.substr(equals + 1)};
}

// A value that is not valid JSON becomes a string. The server validates the options.
std::string format_options_as_json(const std::vector<std::string>& settings) {
  Json options = Json::object();
  for (const std::string& setting : settings) {
    const auto [name, text] = split_key_value("--option", setting);
    const Json value = Json::parse(text, nullptr, /*allow_exceptions=*/false);
    options[name] = value.is_discarded() ? Json(text) : value;
  }
  return serialize_json(options);
}

Json train_from_table(Database& database, const std::string& dsn, const TrainArguments& arguments) {
  const std::string options = format_options_as_json(arguments.options);
  DatasetOptions source = arguments.source.resolve_defaults(database);
  // Such a method rejects a labels column, so it gets no default. The server reports an unknown
  // method.
  const std::optional<MethodId> method = MethodId::find(arguments.method);
  if (method && (*method)->rows == RowInput::kLabelledByWords) {
    source.labels_column = arguments.source.labels_column;
  }
  return query_row_with_progress(
      database, dsn, "SELECT * FROM annotate.train($1, $2, $3, $4, $5, $6, $7, $8)",
      {source.table, arguments.method, source.image_column, source.labels_column, arguments.model,
       arguments.backbone, options, arguments.words_column});
}

Json define_zero_shot_model(Database& database, const std::string& dsn,
                            const TrainArguments& arguments) {
  std::vector<std::string> names = arguments.names;
  std::vector<std::optional<std::string>> descriptions(names.size());
  for (const std::string& pair : arguments.descriptions_by_label) {
    const auto [name, description] = split_key_value("--describe", pair);
    const auto index = std::ranges::find(names, name) - names.begin();
    if (index == std::ssize(names)) names.push_back(name);
    descriptions.resize(names.size());
    descriptions[index] = description;
  }
  database.get_extension_schema();  // Its error is clearer than one about a missing function.
  DatasetOptions source = arguments.source;
  if (!source.table.empty()) source = source.resolve_defaults(database);
  return query_row_with_progress(
      database, dsn,
      "SELECT * FROM annotate.define($1, $2, $3, nullif($4, '')::regclass, $5, $6, $7)",
      {database.get_connection(), names, arguments.model, descriptions, source.table,
       source.image_column, arguments.backbone, format_options_as_json(arguments.options)});
}

ExitCode run_train(const TrainArguments& arguments, const CommonOptions& common) {
  Database database(common.dsn);
  database.cancel_on_interrupt();
  const bool has_names = !arguments.names.empty() || !arguments.descriptions_by_label.empty();
  const Json model =
      (has_names ? define_zero_shot_model : train_from_table)(database, common.dsn, arguments);
  (common.json ? print_json : print_fields)(model);
  return ExitCode::kSuccess;
}

}  // namespace

CommandHandler register_train_command(CLI::App& command) {
  const auto arguments = std::make_shared<TrainArguments>();
  arguments->source.add_options(command);
  add_model_option(command, arguments->model);
  command
      .add_option("--method", arguments->method,
                  "auto, svm, kernel and others; a wrong one lists them all")
      ->capture_default_str();
  command.add_option("--backbone", arguments->backbone, "See pg_annotate backbones");
  command.add_option("--words-column", arguments->words_column, "For a method that reads words");
  command.add_option("-o,--option", arguments->options, "An option of the method")
      ->type_name("NAME=VALUE");
  for (CLI::Option* option :
       {command
            .add_option(
                "--names", arguments->names,
                "Labels to learn from their names alone; a --table then only fits thresholds")
            ->delimiter(','),
        command
            .add_option("--describe", arguments->descriptions_by_label,
                        "Such a label, with text to read in its place")
            ->type_name("LABEL=TEXT")}) {
    option->excludes("--method", "--labels-column", "--words-column");
  }
  add_examples(command, {"--table photos",
                         "--model birds --method auto --backbone siglip-base -o optimize=macro_f1",
                         "--names sunset,receipt --describe 'crane=a tower crane'"});
  return [arguments](const CommonOptions& common) { return run_train(*arguments, common); };
}

}  // namespace pga::cli
