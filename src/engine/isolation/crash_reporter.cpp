#include "engine/isolation/crash_reporter.h"

#include <sys/socket.h>

#include <atomic>
#include <csignal>

#include "ipc/channel.h"

namespace pga::engine {
namespace {

std::atomic<int> report_socket = -1;
std::string crashed_frame;

void handle_fatal_signal(int signal_number, siginfo_t* origin, void*) {
  const bool is_external = origin->si_code <= 0 && origin->si_pid != getpid();
  if (!is_external) send_best_effort(report_socket, crashed_frame);
  raise(signal_number);
}

}  // namespace

void send_best_effort(int socket, std::string_view frame) {
  send(socket, frame.data(), frame.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
}

void install_crash_handlers() {
  crashed_frame = ipc::serialize_frame(ipc::Crashed{});
  struct sigaction action{};
  action.sa_sigaction = handle_fatal_signal;
  action.sa_flags = static_cast<int>(SA_SIGINFO | SA_RESETHAND);
  for (const int signal_number : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT}) {
    sigaction(signal_number, &action, nullptr);
  }
}

CrashReporter::CrashReporter(int socket) : is_active_(socket >= 0) {
  if (!is_active_) return;
  report_socket = socket;
  send_best_effort(socket, ipc::serialize_frame(ipc::Started{}));
}

CrashReporter::~CrashReporter() {
  if (is_active_) report_socket = -1;
}

}  // namespace pga::engine
