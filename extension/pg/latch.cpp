#include "extension/pg/latch.h"

#include "extension/pg/guard.h"

extern "C" {
#include <miscadmin.h>
#include <storage/latch.h>
#include <utils/wait_event.h>
}

namespace pga::pg {
namespace {

int wait_on_latch(int events, int socket, long timeout_ms) {
  // The latch may have been reset since an interrupt arrived.
  check_for_interrupts();
  events |= WL_LATCH_SET | WL_EXIT_ON_PM_DEATH | (timeout_ms >= 0 ? WL_TIMEOUT : 0);
  const int occurred_events = call(
      [&] { return WaitLatchOrSocket(MyLatch, events, socket, timeout_ms, PG_WAIT_EXTENSION); });
  ResetLatch(MyLatch);
  check_for_interrupts();
  return occurred_events;
}

}  // namespace

bool wait_for_socket(int socket, bool writing, long timeout_ms) {
  const int event = writing ? WL_SOCKET_WRITEABLE : WL_SOCKET_READABLE;
  return (wait_on_latch(event, socket, timeout_ms) & event) != 0;
}

void sleep_for(long milliseconds) {
  wait_on_latch(0, PGINVALID_SOCKET, milliseconds);
}

}  // namespace pga::pg
