#include "engine/stream_session.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <ranges>

#include "common/text.h"
#include "engine/admission.h"

namespace pga::engine {

StreamSession::StreamSession(ipc::Channel& client, Request prototype, ipc::SharedMemory memory,
                             Scheduler& scheduler, size_t memory_limit)
    : client_(client),
      prototype_(std::move(prototype)),
      shared_bytes_(memory.get_bytes()),
      scheduler_(scheduler),
      memory_limit_(memory_limit),
      finish_event_(std::make_shared<FileDescriptor>(
          check_system_call(eventfd(0, EFD_CLOEXEC), "could not create an eventfd"))) {
  prototype_.is_replying = std::make_shared<std::atomic_flag>();
  prototype_.memory = std::make_shared<ipc::SharedMemory>(std::move(memory));
}

void StreamSession::run(const ConnectionLimiter& limiter,
                        const std::function<void()>& on_progress) try {
  for (;; on_progress()) {
    const auto socket_events = static_cast<short>(POLLIN | (unsent_replies_.empty() ? 0 : POLLOUT));
    std::array<pollfd, 2> events{
        {{client_.get_socket(), socket_events, 0}, {finish_event_->get(), POLLIN, 0}}};
    constexpr int kIdleMilliseconds = 1000;
    const int event_count = poll(events.data(), events.size(), kIdleMilliseconds);
    if (event_count == 0 && batches_.empty() && limiter.is_exhausted()) return;
    if (event_count <= 0) continue;
    if ((events[0].revents & (POLLHUP | POLLERR)) != 0) throw ipc::Disconnected();
    eventfd_t finished_count = 0;
    if (events[1].revents != 0) eventfd_read(finish_event_->get(), &finished_count);
    send_replies();
    if ((events[0].revents & POLLIN) != 0) {
      submit_batch(std::move(client_.receive().as<ipc::StreamBatch>()));
    }
  }
} catch (...) {
  // The client retries each input exclusively, and so learns the cause of any failure.
  shutdown(client_.get_socket(), SHUT_RDWR);
  for (const Batch& batch : batches_) scheduler_.cancel(batch.request);
  on_progress();
}

void StreamSession::submit_batch(ipc::StreamBatch message) {
  const auto request = std::make_shared<Request>(prototype_);
  for (const auto& [offset, size, words] :
       std::views::zip(message.offsets, message.sizes, message.words)) {
    if (offset > shared_bytes_.size() || size > shared_bytes_.size() - offset) {
      ipc::throw_malformed_message(
          format_text("{} bytes at offset {} exceed the shared memory's {}", size, offset,
                      shared_bytes_.size()));
    }
    admit_input(request, {shared_bytes_.data() + offset, size}, std::move(words), memory_limit_);
  }
  prototype_.first_index += request->inputs.size();
  const auto is_finished = std::make_shared<std::atomic<bool>>();
  request->on_finished = [is_finished, event = finish_event_] {
    *is_finished = true;
    eventfd_write(event->get(), 1);
  };
  batches_.push_back({request, is_finished});
  scheduler_.submit(request);
}

void StreamSession::send_replies() {
  const bool was_replying = !unsent_replies_.empty();
  for (; !batches_.empty() && *batches_.front().is_finished; batches_.pop_front()) {
    unsent_replies_ +=
        ipc::serialize_frame(ipc::ProcessReply{std::move(batches_.front().request->outcomes)});
  }
  if (unsent_replies_.empty()) return;
  // If the flag is already set, a DecodeTimeout has the socket and the process is about to exit.
  if (!was_replying && prototype_.is_replying->test_and_set()) pause();
  const ssize_t sent_bytes = send(client_.get_socket(), unsent_replies_.data(),
                                  unsent_replies_.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  if (sent_bytes < 0 && errno != EAGAIN && errno != EINTR) throw ipc::Disconnected();
  if (sent_bytes > 0) unsent_replies_.erase(0, sent_bytes);
  if (unsent_replies_.empty()) prototype_.is_replying->clear();
}

}  // namespace pga::engine
