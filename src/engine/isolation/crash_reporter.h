#pragma once

// Lets a client distinguish an image that crashes the engine from an external kill.

#include <string_view>

namespace pga::engine {

// Never blocks, and ignores errors. Async-signal-safe.
void send_best_effort(int socket, std::string_view frame);

void install_crash_handlers();

// Sends ipc::Started to `socket`. During its lifetime, a fatal signal that the engine itself caused
// sends ipc::Crashed there. It does nothing if `socket` is -1.
class CrashReporter {
 public:
  explicit CrashReporter(int socket);
  CrashReporter(const CrashReporter&) = delete;
  ~CrashReporter();

 private:
  bool is_active_;
};

}  // namespace pga::engine
