#include "extension/watch/query_timeout.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <memory>

#include "common/file_descriptor.h"
#include "common/text.h"
#include "extension/engine/settings.h"
#include "extension/pg/guard.h"
#include "ipc/runtime_files.h"

extern "C" {
#include <miscadmin.h>
#include <utils/timeout.h>
#include <utils/timestamp.h>
}

namespace pga::pg {
namespace {

constexpr int kCancelIntervalMilliseconds = 500;
constexpr int kMaxCancelCount = 4;
constexpr time_t kQuarantineSeconds = 60;

volatile sig_atomic_t cancel_count = 0;
std::string quarantine_path;

// Runs in a signal handler.
void cancel_query() {
  cancel_count = cancel_count + 1;
  if (cancel_count > kMaxCancelCount) {
    const FileDescriptor file(open(quarantine_path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    ProcDiePending = true;
  }
  QueryCancelPending = true;
  InterruptPending = true;
}

void check_quarantine() {
  struct stat file{};
  if (stat(quarantine_path.c_str(), &file) != 0) return;
  if (time(nullptr) - file.st_mtime < kQuarantineSeconds) {
    constexpr std::string_view kOperatorIntervention = "57000";
    throw Error(kOperatorIntervention,
                "a trigger on the table ignored the cancellation of its query");
  }
  unlink(quarantine_path.c_str());
}

class QueryTimer {
 public:
  explicit QueryTimer(TimestampTz deadline) {
    static const TimeoutId registered =
        call([] { return RegisterTimeout(USER_TIMEOUT, cancel_query); });
    timeout_ = registered;
    cancel_count = 0;
    call([&] { enable_timeout_every(timeout_, deadline, kCancelIntervalMilliseconds); });
  }
  QueryTimer(const QueryTimer&) = delete;

  ~QueryTimer() {
    disable_timeout(timeout_, false);
    if (cancel_count > 0) QueryCancelPending = false;
  }

 private:
  TimeoutId timeout_;
};

}  // namespace

void run_with_query_timeout(Oid table, TimestampTz start, const std::function<void()>& query) {
  // A nested call, from a trigger that calls a worker's function, uses the outer call's timer.
  static bool is_running = false;
  if (is_running) return query();
  quarantine_path = format_text("{}{}.{}", ipc::kQuarantinePrefix, MyDatabaseId, table);
  check_quarantine();

  const TimestampTz deadline = TimestampTzPlusMilliseconds(start, get_watch_timeout());
  if (GetCurrentTimestamp() < deadline) {
    const std::shared_ptr<void> reset_flag(nullptr, [](void*) { is_running = false; });
    is_running = true;
    try {
      const QueryTimer timer(deadline);
      query();
      if (cancel_count == 0) return;
    } catch (const ServerError&) {
      // The timeout error below aborts the transaction in place of this one.
      if (cancel_count == 0) throw;
    }
  }
  throw Error("54PGA",
              format_text("a query on the table took longer than pg_annotate.watch_timeout, {} ms",
                          get_watch_timeout()),
              "Make the table's triggers faster, or raise that setting.");
}

}  // namespace pga::pg
