#pragma once

#include <exception>
#include <functional>
#include <span>

#include "common/file_descriptor.h"
#include "ipc/messages.h"

namespace pga::ipc {

struct Disconnected : std::exception {
  const char* what() const noexcept override { return "the other side closed the connection"; }
};

// A message and the raw bytes that follow it.
struct Frame {
  Message message;
  std::string attachment;

  template <typename Type>
  bool is() const {
    return std::holds_alternative<Type>(message);
  }

  // Throws the peer's error if the message is a Failure.
  template <typename Type>
  Type& as() {
    if (is<Failure>()) throw std::get<Failure>(message).to_error();
    if (!is<Type>()) {
      throw Error(sqlstate::kInternalError,
                  "unexpected message of type " + std::to_string(message.index()));
    }
    return std::get<Type>(message);
  }
};

// Returns a frame's header and encoded message. The attachment's bytes must follow them.
std::string serialize_frame(const Message& message, size_t attachment_size = 0);

// Sends and receives frames over a stream socket.
class Channel {
 public:
  // Called when a non-blocking socket would block. Returns when it may be ready, or throws to
  // cancel.
  using Wait = std::function<void(int socket, bool is_writing)>;

  explicit Channel(FileDescriptor socket, Wait wait = {})
      : socket_(std::move(socket)), wait_(std::move(wait)) {}

  int get_socket() const { return socket_.get(); }

  // Sending to a closed peer is not an error, since it may have sent a Failure before closing:
  // receive() returns that, or throws Disconnected.
  void send(const Message& message, std::span<const std::string_view> attachment = {});
  void send_bytes(std::string_view bytes);
  // The peer must call receive_descriptor() at the same position in the byte stream.
  void send_descriptor(const FileDescriptor& file);
  FileDescriptor receive_descriptor();
  // `before_attachment` gets the attachment's size before its buffer is allocated.
  Frame receive(const std::function<void(size_t)>& before_attachment = {});

 private:
  void receive_bytes(std::span<char> bytes);

  FileDescriptor socket_;
  Wait wait_;
};

}  // namespace pga::ipc
