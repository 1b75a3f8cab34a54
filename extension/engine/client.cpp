#include "extension/engine/client.h"

#include <fcntl.h>

#include "extension/catalog/models.h"
#include "extension/engine/settings.h"
#include "extension/engine/supervisor.h"
#include "extension/pg/latch.h"
#include "ipc/runtime_files.h"
#include "ipc/socket.h"

namespace pga::pg {
namespace {

constexpr int kPollMilliseconds = 5;
constexpr int kPollsPerSupervisorRequest = 50;
constexpr int kMaxPollsWithoutSlot = 400;
constexpr int kMaxPolls = 4000;

// The supervisor has no way to report that a full disk keeps it from creating its sockets.
void check_disk_space() {
  constexpr std::string_view kDiskFull = "53100";
  const FileDescriptor probe(open(ipc::kRuntimeDirectory, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600));
  if (probe.is_open() || errno != ENOSPC) return;
  throw Error(kDiskFull, "no space is left for the pg_annotate engine's socket",
              "Free some on the disk that holds the data directory's pg_stat_tmp.");
}

FileDescriptor connect_to_socket(const char* path) {
  if (!is_engine_enabled()) throw make_engine_disabled_error();
  bool had_slot = false;
  for (int poll_count = 0; poll_count < (had_slot ? kMaxPolls : kMaxPollsWithoutSlot);
       ++poll_count) {
    FileDescriptor socket = ipc::try_connect(path);
    if (socket.is_open()) return socket;
    // Repeated, since a new supervisor may lose the election to one that is about to exit.
    if (poll_count % kPollsPerSupervisorRequest == 0) had_slot |= request_supervisor();
    if (poll_count == kPollsPerSupervisorRequest) check_disk_space();
    sleep_for(kPollMilliseconds);
  }
  if (!had_slot) {
    throw Error(sqlstate::kConfigurationLimitExceeded,
                "no background worker slot is free for the pg_annotate supervisor",
                "Raise max_worker_processes.");
  }
  throw Error(sqlstate::kSystemError, "the pg_annotate supervisor did not start",
              "See the server's log.");
}

ipc::EngineClient make_client(const char* path, ipc::EngineClient::ReadModel read_model) {
  const auto wait = [](int socket, bool is_writing) { wait_for_socket(socket, is_writing); };
  return ipc::EngineClient([=] { return ipc::Channel(connect_to_socket(path), wait); },
                           std::move(read_model));
}

ipc::EngineClient::ReadModel make_catalog_reader(const std::string& model_hash) {
  return [=] { return std::string(read_model_bytes(model_hash)); };
}

}  // namespace

ipc::EngineClient make_engine_client(const std::string& model_hash) {
  return make_client(ipc::kEngineSocket, make_catalog_reader(model_hash));
}

ipc::EngineClient make_job_client(const std::string& model_hash) {
  return make_client(ipc::kJobSocket, make_catalog_reader(model_hash));
}

ipc::EngineClient make_engine_client(ipc::EngineClient::ReadModel read_model) {
  return make_client(ipc::kEngineSocket, std::move(read_model));
}

ipc::Channel connect_to_engine(ipc::Channel::Wait wait) {
  return ipc::Channel(connect_to_socket(ipc::kEngineSocket), std::move(wait));
}

}  // namespace pga::pg
