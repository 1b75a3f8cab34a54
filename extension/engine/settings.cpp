#include "extension/engine/settings.h"

#include <algorithm>
#include <climits>
#include <span>

#include "extension/pg/postgres_api.h"
#include "ipc/resource_limits.h"

extern "C" {
#include <utils/guc.h>
}

namespace pga::pg {
namespace {

constexpr config_enum_entry kPrecisions[] = {{"auto", 0, false}, {"float32", 1, false}, {}};

bool enabled = true;
int threads = 0;
int max_memory = 0;
int decode_timeout = ipc::EngineSettings().decode_milliseconds;
char* device = nullptr;
int precision = 0;
char* weights_directory = nullptr;
int max_helper_workers = 3;
int watch_timeout = 5000;
bool labelling = false;

// Case is ignored, as in an enumerated setting.
bool check_device(char** value, void** /*extra*/, GucSource /*source*/) {
  for (char& letter : std::span(*value, strlen(*value))) {
    letter = static_cast<char>(pg_ascii_tolower(letter));
  }
  if (ipc::EngineSettings::is_valid_device(*value)) return true;
  GUC_check_errhint("Use auto, cpu, cuda, or cuda:N for the GPU of index N.");
  return false;
}

}  // namespace

// One engine serves the cluster, so none of its settings can be set for a session.
void define_settings() {
  DefineCustomBoolVariable("pg_annotate.enabled", "Allows the engine to run.", nullptr, &enabled,
                           true, PGC_SIGHUP, 0, nullptr, nullptr, nullptr);
  DefineCustomIntVariable("pg_annotate.threads", "Sets the engine's number of worker threads.",
                          "0 means one for each core.", &threads, 0, 0, 1024, PGC_SIGHUP, 0,
                          nullptr, nullptr, nullptr);
  DefineCustomIntVariable("pg_annotate.max_memory", "Caps the memory that the engine allocates.",
                          "0 means half of the machine's memory, or a third of a container's.",
                          &max_memory, 0, 0, INT_MAX, PGC_SIGHUP, GUC_UNIT_MB, nullptr, nullptr,
                          nullptr);
  DefineCustomIntVariable("pg_annotate.decode_timeout", "Limits the time to decode one image.",
                          nullptr, &decode_timeout, decode_timeout, 1, INT_MAX, PGC_SIGHUP,
                          GUC_UNIT_MS, nullptr, nullptr, nullptr);
  DefineCustomStringVariable("pg_annotate.device", "Chooses where networks run.",
                             "cuda and cuda:N never fall back to the CPU.", &device, "auto",
                             PGC_SIGHUP, 0, check_device, nullptr, nullptr);
  DefineCustomEnumVariable("pg_annotate.precision", "Chooses the arithmetic of networks.",
                           "auto is the fastest that keeps features faithful.", &precision, 0,
                           kPrecisions, PGC_SIGHUP, 0, nullptr, nullptr, nullptr);
  DefineCustomStringVariable("pg_annotate.weights_directory",
                             "Names the directory that holds the backbones' weights.",
                             "Empty means the installation's own.", &weights_directory, "",
                             PGC_SIGHUP, GUC_SUPERUSER_ONLY, nullptr, nullptr, nullptr);
  DefineCustomIntVariable("pg_annotate.max_helper_workers",
                          "Limits the workers that join a database's first one, in all databases.",
                          nullptr, &max_helper_workers, max_helper_workers, 0, 64, PGC_SIGHUP, 0,
                          nullptr, nullptr, nullptr);
  DefineCustomIntVariable("pg_annotate.watch_timeout",
                          "Limits the time for a worker to read or write one batch of a table.",
                          nullptr, &watch_timeout, watch_timeout, 1, INT_MAX, PGC_SIGHUP,
                          GUC_UNIT_MS, nullptr, nullptr, nullptr);
  DefineCustomBoolVariable("pg_annotate.labelling", "Is on while a watch writes tags.",
                           "Triggers can read it.", &labelling, false, PGC_USERSET,
                           GUC_DISALLOW_IN_FILE, nullptr, nullptr, nullptr);
  MarkGUCPrefixReserved("pg_annotate");
}

bool is_engine_enabled() {
  return enabled;
}

int get_max_helper_workers() {
  // Together with the first worker, at most one for each core.
  static const int core_count = ipc::count_usable_cores();
  return std::min(max_helper_workers, core_count - 1);
}

int get_watch_timeout() {
  return watch_timeout;
}

ipc::EngineSettings get_engine_settings() {
  return {.threads = threads,
          .memory_megabytes = max_memory,
          .decode_milliseconds = decode_timeout,
          .device = device,
          .precision = kPrecisions[precision].name,
          .weights_directory = weights_directory};
}

}  // namespace pga::pg
