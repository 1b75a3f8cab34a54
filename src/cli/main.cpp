#include <array>
#include <cstdlib>
#include <filesystem>
#include <iostream>

#include "cli/command.h"
#include "cli/terminal.h"

namespace pga::cli {
namespace {

struct Subcommand {
  const char* name;
  const char* description;
  CommandHandler (*register_command)(CLI::App&);
};

constexpr auto kSubcommands = std::to_array<Subcommand>({
    {"import", "Copies a directory of images into a table", register_import_command},
    {"serve", "Serves a table as a web page", register_serve_command},
    {"search", "Finds images by their tags", register_search_command},
    {"tag", "Prints the labels of image files, and stores nothing", register_tag_command},
    {"train", "Trains a model on labelled images, or on label names", register_train_command},
    {"evaluate", "Evaluates a model on a table's labelled images", register_evaluate_command},
    {"status", "Shows the engine, models, progress and failures", register_status_command},
    {"export", "Writes a table's labels and tags as CSV or JSON", register_export_command},
    {"backbones", "Lists, downloads and verifies backbone weights", register_backbones_command},
    {"doctor", "Checks the installation, and says how to fix it", register_doctor_command},
    {"worker", "Tags watched tables on this machine", register_worker_command},
});

// The bundled libpq looks for a local server's socket in /tmp, but Linux distributions create it
// in kSocketDirectory.
void set_default_socket_directory() {
  constexpr const char* kSocketDirectory = "/var/run/postgresql";
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(kSocketDirectory, ignored)) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread runs yet.
    if (entry.is_socket(ignored)) setenv("PGHOST", kSocketDirectory, /*replace=*/0);
  }
}

ExitCode run_command_line(int argc, char** argv) {
  CLI::App program("Tags images inside PostgreSQL.", "pg_annotate");
  program.set_version_flag("--version", PG_ANNOTATE_VERSION);
  program.require_subcommand(1)->fallthrough();
  program.get_formatter()->enable_footer_formatting(false);
  program.footer(
      "pg_annotate SUBCOMMAND --help lists its options and examples.\n"
      "Exit codes: 0 success, 1 failure, 2 some files failed, 64 invalid arguments.");
  CommonOptions common;
  const auto add_common_options = [&](CLI::App& command) {
    command.add_option("-d,--dsn", common.dsn,
                       "A database name or a libpq connection string; PG* variables also apply");
    command.add_flag("--json", common.json, "Prints the result as JSON");
  };
  add_common_options(program);
  ExitCode exit_code = ExitCode::kSuccess;
  for (const auto& [name, description, register_command] : kSubcommands) {
    CLI::App& command = *program.add_subcommand(name, description);
    command.callback([&, handler = register_command(command)] { exit_code = handler(common); });
    add_common_options(command);
  }
  try {
    program.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (program.get_subcommands().empty()) program.failure_message(CLI::FailureMessage::help);
    return program.exit(error) == 0 ? ExitCode::kSuccess : ExitCode::kUsage;
  }
  if (!std::cout.flush()) throw std::runtime_error("could not write to standard output");
  return exit_code;
}

}  // namespace
}  // namespace pga::cli

int main(int argc, char** argv) {
  using namespace pga::cli;
  try {
    set_default_socket_directory();
    return static_cast<int>(run_command_line(argc, argv));
  } catch (const std::exception& error) {
    print_error(error);
    return static_cast<int>(ExitCode::kFailure);
  }
}
