#include "ipc/image_stream.h"

#include <algorithm>
#include <ranges>

#include "common/text.h"
#include "spec/image_limits.h"

namespace pga::ipc {
namespace {

// Keeps the engine busy while the client consumes one batch's outcomes.
constexpr size_t kBatchesPerWindow = 8;

}  // namespace

ImageStream::ImageStream(EngineClient engine, Operation operation, Priority priority)
    : engine_(std::move(engine)),
      operation_(std::move(operation)),
      priority_(priority),
      ring_(SharedMemory::create(kMaxImageBytes)) {
  connect();
}

void ImageStream::connect() {
  EngineClient::retry_if_disconnected([&] {
    Channel channel = engine_.connect_();
    channel.send(OpenStream{operation_, priority_});
    channel.send_descriptor(ring_.get_file());
    Frame reply = engine_.receive_reply(channel);
    feature_key_ = reply.as<StreamOpened>().feature_key;
    engine_capacity_ = reply.as<StreamOpened>().capacity;
    channel_ = std::make_unique<Channel>(std::move(channel));
  });
  channel_outcome_count_ = 0;
}

void ImageStream::disconnect() {
  channel_.reset();
  answered_count_ = sent_count_;
}

// The ring wraps as soon as the free space at its start exceeds the pending bytes, so that only
// about twice that much memory is ever touched.
std::optional<size_t> ImageStream::find_offset(size_t image_size) const {
  if (entries_.empty()) return 0;
  const size_t pending_bytes = pending_bytes_ + image_size;
  if (entries_.size() >= get_window_size() || pending_bytes > kMaxPendingBytes) return std::nullopt;
  const size_t head = entries_.front().offset;
  const size_t tail = entries_.back().offset + entries_.back().size;
  const bool has_wrapped = entries_.back().offset < head;
  if (has_wrapped) return tail + image_size < head ? std::optional(tail) : std::nullopt;
  return pending_bytes < head ? 0 : tail;
}

void ImageStream::push(size_t image_size, const std::function<void(std::span<char>)>& write,
                       std::vector<std::string> words) {
  check_image_size(image_size);
  std::optional<size_t> offset;
  while (!(offset = find_offset(image_size))) finished_.push_back(resolve_oldest());
  write(ring_.get_bytes().subspan(*offset, image_size));
  entries_.push_back({*offset, image_size, std::move(words)});
  pending_bytes_ += image_size;

  const auto unsent = entries_ | std::views::drop(sent_count_);
  const size_t unsent_bytes = *offset + image_size - unsent.front().offset;  // Huge after a wrap.
  if (unsent.size() * kBatchesPerWindow >= get_window_size() ||
      unsent_bytes >= kMaxPendingBytes / kBatchesPerWindow) {
    flush();
  }
}

void ImageStream::push(std::string_view image) {
  push(image.size(), [&](std::span<char> buffer) { std::ranges::copy(image, buffer.begin()); });
}

void ImageStream::flush() try {
  if (sent_count_ == entries_.size()) return;
  if (!channel_) connect();
  StreamBatch batch;
  for (const Entry& entry : entries_ | std::views::drop(sent_count_)) {
    batch.offsets.push_back(entry.offset);
    batch.sizes.push_back(entry.size);
    batch.words.push_back(entry.words);
  }
  sent_count_ = entries_.size();
  channel_->send(std::move(batch));
} catch (...) {
  disconnect();  // A query cancel may have truncated the frame.
  throw;
}

void ImageStream::receive_batch() try {
  if (!channel_) throw Disconnected();
  Frame frame = engine_.receive_reply(*channel_);
  const size_t unanswered_count = sent_count_ - answered_count_;
  if (frame.is<DecodeTimedOut>()) {
    const uint64_t index = frame.as<DecodeTimedOut>().input_index - channel_outcome_count_;
    if (index < unanswered_count) {
      entries_[answered_count_ + index].outcome =
          std::unexpected(frame.as<DecodeTimedOut>().failure);
    }
  }
  if (!frame.is<ProcessReply>()) throw Disconnected();
  std::vector<Outcome>& outcomes = frame.as<ProcessReply>().outcomes;
  if (outcomes.empty() || outcomes.size() > unanswered_count) {
    throw_malformed_message(
        format_text("{} outcomes for {} images in flight", outcomes.size(), unanswered_count));
  }
  for (Outcome& outcome : outcomes) entries_[answered_count_++].outcome = std::move(outcome);
  channel_outcome_count_ += outcomes.size();
} catch (const Disconnected&) {
  disconnect();
} catch (...) {
  disconnect();
  throw;
}

ImageStream::Entry ImageStream::remove_oldest() {
  if (sent_count_ == 0) flush();
  if (answered_count_ == 0) receive_batch();
  Entry entry = std::move(entries_.front());
  entries_.pop_front();
  --answered_count_;
  --sent_count_;
  pending_bytes_ -= entry.size;
  return entry;
}

Outcome ImageStream::resolve_oldest() {
  Entry entry = remove_oldest();
  return engine_.resolve_outcome(operation_, {ring_.get_bytes().data() + entry.offset, entry.size},
                                 entry.words, std::move(entry.outcome));
}

Outcome ImageStream::pop() {
  if (finished_.empty()) return resolve_oldest();
  Outcome outcome = std::move(finished_.front());
  finished_.pop_front();
  return outcome;
}

std::optional<Outcome> ImageStream::try_pop() {
  if (!finished_.empty()) return pop();
  std::optional<Outcome> outcome = remove_oldest().outcome;
  if (outcome && !outcome->has_value() && !outcome->error().is_input_error()) outcome.reset();
  return outcome;
}

}  // namespace pga::ipc
