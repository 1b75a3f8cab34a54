// pg_annotate serve: serves one table as a web page.

#include <csignal>
#include <iostream>

#include "cli/command.h"
#include "cli/serve/app_state.h"
#include "cli/serve/http_server.h"
#include "cli/terminal.h"
#include "common/text.h"

namespace pga::cli {
namespace {

struct ServeOptions {
  std::string table;
  std::string model;
  std::string address = "127.0.0.1";
  int port = 0;
  std::vector<std::string> allowed_hosts;
};

std::string format_url_host(const ServeOptions& options) {
  if (!options.allowed_hosts.empty()) return options.allowed_hosts.front();
  if (options.address == "0.0.0.0" || options.address == "::") return "localhost";
  return options.address.contains(':') ? '[' + options.address + ']' : options.address;
}

ExitCode run_serve(const ServeOptions& options, const CommonOptions& common) {
  serve::AppState app(common.dsn, options.table, options.model);
  const serve::AccessControl access_control(options.address, options.allowed_hosts);
  const serve::Router router(app, access_control);
  // There is no state to save, and the server cancels the queries of a disconnected client.
  for (const int signal_number : {SIGINT, SIGTERM}) {
    std::signal(signal_number, [](int) { _exit(0); });
  }
  std::signal(SIGPIPE, SIG_IGN);  // A closed log pipe must not terminate the process.
  serve::run_http_server(router, options.address, options.port, [&](int port) {
    const std::string url = format_text("http://{}:{}{}", format_url_host(options), port,
                                        access_control.get_path_prefix());
    std::cerr << format_text("Serving {}. Open this URL, and press Ctrl-C to stop.\n",
                             escape_for_terminal(app.get_table()->get_definition().name));
    if (!access_control.is_loopback()) {
      std::cerr << "Other machines can reach it, and nothing is encrypted. Whoever has the URL "
                   "acts as your database role.\n";
    }
    std::cout << (common.json ? Json{{"url", url}}.dump() : url) << '\n' << std::flush;
  });
  return ExitCode::kSuccess;
}

}  // namespace

CommandHandler register_serve_command(CLI::App& command) {
  const auto options = std::make_shared<ServeOptions>();
  add_table_option(command, options->table);
  add_model_option(command, options->model);
  command.add_option("--listen", options->address, "The address to listen on")
      ->capture_default_str();
  command.add_option("--port", options->port, "By default any free port")
      ->check(CLI::Range(0, 65535));
  command.add_option("--allow-host", options->allowed_hosts, "A host name that browsers may use");
  add_examples(command, {"--table photos", "--dsn 'dbname=shop user=reader' --port 8080"});
  return [options](const CommonOptions& common) { return run_serve(*options, common); };
}

}  // namespace pga::cli
