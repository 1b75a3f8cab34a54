#pragma once

#include <sys/socket.h>

#include <array>

#include "ipc/channel.h"

namespace pga::ipc {

// Returns the two ends of a connection. `flags` may be SOCK_NONBLOCK.
inline std::array<FileDescriptor, 2> make_socket_pair(int flags = 0) {
  std::array<int, 2> sockets{};
  check_system_call(socketpair(AF_UNIX, SOCK_STREAM | flags, 0, sockets.data()),
                    "could not create a socket pair");
  return {FileDescriptor(sockets[0]), FileDescriptor(sockets[1])};
}

inline std::array<Channel, 2> make_channel_pair() {
  auto [first, second] = make_socket_pair();
  return {Channel(std::move(first)), Channel(std::move(second))};
}

// Returns a channel whose peer has sent `bytes` and closed.
inline Channel make_channel_with_input(std::string_view bytes) {
  auto [sender, receiver] = make_channel_pair();
  sender.send_bytes(bytes);
  return std::move(receiver);
}

}  // namespace pga::ipc
