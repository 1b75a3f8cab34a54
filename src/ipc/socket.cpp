#include "ipc/socket.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <string_view>

namespace pga::ipc {
namespace {

FileDescriptor create_socket() {
  return FileDescriptor(check_system_call(
      socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "could not create a socket"));
}

// `call` is bind or connect.
int call_with_address(decltype(&connect) call, const FileDescriptor& socket,
                      std::string_view path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  return call(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address);
}

}  // namespace

FileDescriptor listen_at(const char* path) {
  FileDescriptor socket = create_socket();
  unlink(path);
  check_system_call(call_with_address(bind, socket, path), "could not bind the engine's socket");
  check_system_call(chmod(path, 0600), "could not protect the engine's socket");
  check_system_call(listen(socket.get(), SOMAXCONN), "could not listen on the engine's socket");
  return socket;
}

FileDescriptor try_connect(const char* path) {
  FileDescriptor socket = create_socket();
  return call_with_address(connect, socket, path) == 0 ? std::move(socket) : FileDescriptor();
}

FileDescriptor try_accept(int listener) {
  return FileDescriptor(accept4(listener, nullptr, nullptr, SOCK_CLOEXEC));
}

}  // namespace pga::ipc
