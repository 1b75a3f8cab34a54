#include "cli/progress.h"

#include <unistd.h>

#include <atomic>
#include <future>
#include <indicators/progress_bar.hpp>

#include "cli/terminal.h"
#include "common/text.h"

namespace pga::cli {
namespace {

constexpr auto kPollInterval = std::chrono::milliseconds(200);
constexpr auto kMinRedrawInterval = kPollInterval / 2;

bool is_progress_visible() {
  static const bool is_terminal = isatty(STDERR_FILENO) != 0;
  return is_terminal;
}

}  // namespace

ProgressBar::~ProgressBar() {
  clear_progress_line();
}

void ProgressBar::update(const std::string& label, int64_t done_count, int64_t total_count,
                         std::optional<double> rate) {
  const auto now = Clock::now();
  if (!is_progress_visible() || total_count <= 0 || now - last_draw_time_ < kMinRedrawInterval) {
    return;
  }
  last_draw_time_ = now;
  const double items_per_second = rate.value_or(
      static_cast<double>(done_count) / std::chrono::duration<double>(now - start_time_).count());
  std::string suffix = format_text("{}/{}", done_count, total_count);
  if (items_per_second > 0) {
    const std::chrono::seconds remaining_time(
        std::lround(static_cast<double>(total_count - done_count) / items_per_second));
    suffix += format_text(", {:.1f}/s, {:%T} left", items_per_second, remaining_time);
  }
  namespace option = indicators::option;
  constexpr int64_t kStepCount = 100;
  // The maximum is unreachable, since the library prints a newline after a full bar.
  indicators::ProgressBar bar(option::Stream(std::cerr), option::BarWidth(20),
                              option::MaxProgress(kStepCount + 1), option::PrefixText(label + " "),
                              option::PostfixText(suffix));
  clear_progress_line();
  bar.set_progress(std::min(done_count, total_count) * kStepCount / total_count);
}

void ProgressBar::update(const Json& task) {
  if (task.at("waiting").is_null()) return;
  const int64_t done_count = task.at("done");
  const Json& rate = task.at("rate");
  update(task.at("phase"), done_count, done_count + task.at("waiting").get<int64_t>(),
         rate.is_number() ? rate.get<double>() : 0);
}

Json query_row_with_progress(Database& database, const std::string& dsn, const std::string& select,
                             const pqxx::params& parameters) {
  std::atomic<int> backend_pid = 0;
  // The same thread commits, since the monitoring connection may be blocked waiting for a pooler's
  // only server connection.
  auto pending_rows = std::async(std::launch::async, [&] {
    Json rows;
    database.run_transaction([&] {
      backend_pid = database.get_backend_pid();
      rows = database.query_rows(select, parameters);
    });
    return rows;
  });
  if (is_progress_visible()) {
    try {
      Database monitor(dsn);
      ProgressBar bar;
      while (pending_rows.wait_for(kPollInterval) == std::future_status::timeout) {
        for (const Json& task : monitor.query_rows(
                 "SELECT * FROM annotate.progress WHERE task <> 'watch' AND pid = $1",
                 {backend_pid.load()})) {
          bar.update(task);
        }
      }
    } catch (const std::exception& error) {  // A monitoring failure must not abort the query.
      print_note(std::string("cannot show progress\n") + error.what());
    }
  }
  return pending_rows.get().at(0);
}

}  // namespace pga::cli
