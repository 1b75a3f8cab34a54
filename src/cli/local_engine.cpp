#include "cli/local_engine.h"

#include <poll.h>

#include <cstdlib>

#include "ipc/socket.h"

namespace pga::cli {

namespace fs = std::filesystem;

LocalEngine::LocalEngine(ipc::EngineSettings settings) : settings_(std::move(settings)) {
  std::string directory = fs::temp_directory_path() / "pg_annotate-XXXXXX";
  check_system_call(mkdtemp(directory.data()) != nullptr ? 0 : -1,
                    "could not create a temporary directory");
  directory_ = directory;
  listener_ = ipc::listen_at((directory_ / "engine").c_str());
}

LocalEngine::~LocalEngine() {
  child_.stop();
  std::error_code ignored;
  fs::remove_all(directory_, ignored);
}

ipc::Channel LocalEngine::connect() {
  const auto wait = [this](int socket, bool is_writing) {
    constexpr int kPollMilliseconds = 100;
    ensure_running();
    pollfd event{socket, static_cast<short>(is_writing ? POLLOUT : POLLIN), 0};
    poll(&event, 1, kPollMilliseconds);
  };
  return ipc::Channel(ipc::try_connect((directory_ / "engine").c_str()), wait);
}

void LocalEngine::ensure_running() {
  const auto exit_status = child_.reap();
  if (exit_status && !exit_status->was_ready && !exit_status->was_killed()) {
    throw ipc::make_engine_start_error(exit_status->describe_cause());
  }
  if (child_.is_running()) return;
  const fs::path program =
      fs::read_symlink("/proc/self/exe").replace_filename("pg_annotate_engine");
  child_.start({program, "engine", 0, directory_}, listener_.get(), settings_);
}

}  // namespace pga::cli
