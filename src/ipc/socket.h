#pragma once

// Non-blocking Unix sockets.

#include "common/file_descriptor.h"

namespace pga::ipc {

// Replaces whatever is at `path` with a socket that only this system user can connect to.
FileDescriptor listen_at(const char* path);

// The result is not open if there is no listener, or its backlog is full.
FileDescriptor try_connect(const char* path);

// Returns a blocking socket, which is not open if no connection is pending.
FileDescriptor try_accept(int listener);

}  // namespace pga::ipc
