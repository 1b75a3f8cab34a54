#pragma once

namespace pga::pg {

// Waits until the socket is ready, the timeout expires (-1: no timeout) or the latch is set, and
// then processes interrupts. Returns whether the socket is ready.
bool wait_for_socket(int socket, bool writing, long timeout_ms = -1);

// Returns early if the latch is set.
void sleep_for(long milliseconds);

}  // namespace pga::pg
