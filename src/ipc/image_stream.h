#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "ipc/engine_client.h"
#include "ipc/shared_memory.h"

namespace pga::ipc {

// A FIFO queue of images for one operation, which the engine processes asynchronously. Each image
// is written once, into a ring buffer that the engine has mapped, and one connection carries the
// offsets and the outcomes. Destroying the stream cancels its work.
class ImageStream {
 public:
  // A larger image is accepted only while no other is pending.
  static constexpr size_t kMaxPendingBytes = 64 << 20;

  // Makes the engine load the operation's model and backbone, and throws if it cannot.
  ImageStream(EngineClient engine, Operation operation, Priority priority);

  // FeatureSpec::get_key() of the operation's backbone.
  const std::string& get_feature_key() const { return feature_key_; }
  // The number of pending images that keeps the engine busy.
  size_t get_window_size() const { return 2 * engine_capacity_; }
  // The number of images that were pushed and not popped.
  size_t size() const { return finished_.size() + entries_.size(); }

  // Whether push() would return without waiting for the engine.
  bool has_capacity(size_t image_size) const { return find_offset(image_size).has_value(); }

  // `write` fills in the image's `image_size` bytes, at most kMaxImageBytes.
  void push(size_t image_size, const std::function<void(std::span<char>)>& write,
            std::vector<std::string> words = {});
  void push(std::string_view image);
  // Sends the images that do not fill a batch yet.
  void flush();

  // Returns the oldest image's outcome, with the retries and errors of EngineClient.
  Outcome pop();
  // Like pop(), without retries. Returns nullopt after a system fault.
  std::optional<Outcome> try_pop();

 private:
  struct Entry {
    size_t offset;
    size_t size;
    std::vector<std::string> words;
    std::optional<Outcome> outcome;
  };

  void connect();
  void disconnect();
  void receive_batch();
  std::optional<size_t> find_offset(size_t image_size) const;
  Entry remove_oldest();
  Outcome resolve_oldest();

  EngineClient engine_;
  Operation operation_;
  Priority priority_;
  SharedMemory ring_;
  std::unique_ptr<Channel> channel_;  // Null while disconnected.
  std::string feature_key_;
  size_t engine_capacity_ = 1;

  std::deque<Outcome> finished_;  // Of older images, whose space in the ring has been reused.
  std::deque<Entry> entries_;
  size_t pending_bytes_ = 0;
  // entries_[0, answered_count_) are answered or lost, [answered_count_, sent_count_) are in
  // flight, and the rest are unsent.
  size_t answered_count_ = 0;
  size_t sent_count_ = 0;
  uint64_t channel_outcome_count_ = 0;  // Received on the current connection.
};

}  // namespace pga::ipc
