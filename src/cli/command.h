#pragma once

// A subcommand is a function that declares its options on a CLI::App and returns the handler to
// run after parsing. main.cpp lists the subcommands.

#include <CLI/CLI.hpp>
#include <functional>
#include <string>

namespace pga::cli {

// These values are documented for users.
enum class ExitCode { kSuccess = 0, kFailure = 1, kPartialFailure = 2, kUsage = 64 };

struct CommonOptions {
  std::string dsn;
  bool json = false;
};

using CommandHandler = std::function<ExitCode(const CommonOptions&)>;

// `table` is an argument for find_image_table().
inline void add_table_option(CLI::App& command, std::string& table) {
  command.add_option("-t,--table", table, "By default the only watched table");
}

inline void add_model_option(CLI::App& command, std::string& model) {
  model = "default";
  command.add_option("-m,--model", model, "The model's name")->capture_default_str();
}

// Appends `examples`, each an argument list, to the output of --help.
inline void add_examples(CLI::App& command, std::initializer_list<const char*> examples) {
  std::string footer = "Examples:";
  for (const char* example : examples) {
    footer += "\n  pg_annotate " + command.get_name() + " " + example;
  }
  command.footer(footer);
}

CommandHandler register_backbones_command(CLI::App& command);
CommandHandler register_doctor_command(CLI::App& command);
CommandHandler register_evaluate_command(CLI::App& command);
CommandHandler register_export_command(CLI::App& command);
CommandHandler register_import_command(CLI::App& command);
CommandHandler register_search_command(CLI::App& command);
CommandHandler register_serve_command(CLI::App& command);
CommandHandler register_status_command(CLI::App& command);
CommandHandler register_tag_command(CLI::App& command);
CommandHandler register_train_command(CLI::App& command);
CommandHandler register_worker_command(CLI::App& command);

}  // namespace pga::cli
