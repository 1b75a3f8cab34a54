#include "engine/isolation/decode_timeout.h"

#include <unistd.h>

#include <iostream>

#include "engine/isolation/crash_reporter.h"
#include "ipc/channel.h"

namespace pga::engine {
namespace {

std::optional<Watchdog> decoding_watchdog;

[[noreturn]] void report_timeout_and_exit(const Item& item) {
  const Error error(sqlstate::kDataException,
                    "decoding the image took longer than pg_annotate.decode_timeout",
                    "Save the image again with another program, or raise that setting.");
  // The report must not interrupt a partly written reply. That client retries its images
  // exclusively, and gets the report then.
  const Request& request = *item.request;
  if (!request.is_replying || !request.is_replying->test_and_set()) {
    send_best_effort(request.client->get_socket(),
                     ipc::serialize_frame(ipc::DecodeTimedOut{request.first_index + item.index,
                                                              ipc::Failure::from_error(error)}));
  }
  std::cerr << "pg_annotate_engine: exiting, because " << error.what() << '\n';
  _exit(1);
}

}  // namespace

void DecodeTimeout::enable(std::chrono::milliseconds timeout) {
  decoding_watchdog.emplace(timeout);
}

DecodeTimeout::DecodeTimeout(const Item& item) {
  if (decoding_watchdog) {
    timer_.emplace(*decoding_watchdog, [&item] { report_timeout_and_exit(item); });
  }
}

}  // namespace pga::engine
