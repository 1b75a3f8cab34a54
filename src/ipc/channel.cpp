#include "ipc/channel.h"

#include <sys/socket.h>

#include <array>
#include <cstring>

#include "common/text.h"

namespace pga::ipc {
namespace {

// Raise this with any change to messages.h.
constexpr uint32_t kProtocolVersion = 0x50474107;
constexpr uint64_t kMaxPartBytes = 1 << 30;

struct FrameHeader {
  uint32_t protocol_version;
  uint32_t type_index;
  uint64_t message_size;
  uint64_t attachment_size;
};

void check_input_sizes(const ProcessRequest& request, uint64_t remaining_bytes) {
  for (const uint64_t size : request.sizes) {
    if (size > remaining_bytes) {
      throw_malformed_message(format_text("an input has {} bytes, but {} remain in the attachment",
                                          size, remaining_bytes));
    }
    remaining_bytes -= size;
  }
}

// One byte with a control buffer for one descriptor, for sendmsg and recvmsg.
struct DescriptorMessage : msghdr {
  DescriptorMessage() : msghdr{} {
    msg_iov = &buffer;
    msg_iovlen = 1;
    msg_control = control.data();
    msg_controllen = control.size();
  }
  DescriptorMessage(const DescriptorMessage&) = delete;

  char byte = 0;
  iovec buffer{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
};

}  // namespace

std::string serialize_frame(const Message& message, size_t attachment_size) {
  const std::string content = encode_message(message);
  const FrameHeader header{kProtocolVersion, static_cast<uint32_t>(message.index()), content.size(),
                           attachment_size};
  return std::string(reinterpret_cast<const char*>(&header), sizeof header) + content;
}

void Channel::send(const Message& message, std::span<const std::string_view> attachment) {
  size_t size = 0;
  for (const std::string_view part : attachment) size += part.size();
  send_bytes(serialize_frame(message, size));
  for (const std::string_view part : attachment) send_bytes(part);
}

void Channel::send_bytes(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent_bytes = ::send(get_socket(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent_bytes < 0 && (errno == EPIPE || errno == ECONNRESET)) return;
    if (sent_bytes < 0 && errno == EAGAIN) {
      wait_(get_socket(), true);
    } else if (sent_bytes >= 0 || errno != EINTR) {
      bytes.remove_prefix(check_system_call(sent_bytes, "could not send a message"));
    }
  }
}

void Channel::send_descriptor(const FileDescriptor& file) {
  DescriptorMessage message;
  cmsghdr* header = CMSG_FIRSTHDR(&message);
  *header = {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  const int descriptor = file.get();
  std::memcpy(CMSG_DATA(header), &descriptor, sizeof descriptor);
  while (sendmsg(get_socket(), &message, MSG_NOSIGNAL) < 0 && errno != EPIPE &&
         errno != ECONNRESET) {
    if (errno != EAGAIN && errno != EINTR) {
      check_system_call(-1, "could not send a file descriptor");
    }
    wait_(get_socket(), true);
  }
}

FileDescriptor Channel::receive_descriptor() {
  DescriptorMessage message;
  if (recvmsg(get_socket(), &message, MSG_CMSG_CLOEXEC) <= 0) throw Disconnected();
  const cmsghdr* header = CMSG_FIRSTHDR(&message);
  if (header == nullptr) throw_malformed_message("the file descriptor is missing");
  int descriptor = -1;
  std::memcpy(&descriptor, CMSG_DATA(header), sizeof descriptor);
  return FileDescriptor(descriptor);
}

void Channel::receive_bytes(std::span<char> bytes) {
  while (!bytes.empty()) {
    const ssize_t received_bytes = recv(get_socket(), bytes.data(), bytes.size(), 0);
    if (received_bytes == 0 || (received_bytes < 0 && errno == ECONNRESET)) throw Disconnected();
    if (received_bytes < 0 && errno == EAGAIN) {
      wait_(get_socket(), false);
    } else if (received_bytes > 0 || errno != EINTR) {
      bytes = bytes.subspan(check_system_call(received_bytes, "could not receive a message"));
    }
  }
}

Frame Channel::receive(const std::function<void(size_t)>& before_attachment) {
  FrameHeader header{};
  receive_bytes({reinterpret_cast<char*>(&header), sizeof header});
  if (header.protocol_version != kProtocolVersion) {
    throw Error(sqlstate::kNotInPrerequisiteState,
                "the pg_annotate library and the running engine are of different versions",
                "Restart the server.");
  }
  if (header.message_size > kMaxPartBytes || header.attachment_size > kMaxPartBytes) {
    throw Error(sqlstate::kProgramLimitExceeded, "a message to or from the engine exceeds 1 GB");
  }
  std::string content(header.message_size, '\0');
  receive_bytes(content);
  if (before_attachment) before_attachment(header.attachment_size);
  Frame frame{decode_message(header.type_index, content),
              std::string(header.attachment_size, '\0')};
  if (frame.is<ProcessRequest>()) {
    check_input_sizes(frame.as<ProcessRequest>(), header.attachment_size);
  }
  receive_bytes(frame.attachment);
  return frame;
}

}  // namespace pga::ipc
