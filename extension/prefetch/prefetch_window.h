#pragma once

#include <deque>
#include <optional>

#include "extension/pg/postgres_api.h"
#include "ipc/image_stream.h"

namespace pga::pg {

// The images that have been prefetched for a query, in the order in which it is expected to use
// them. They run at bulk priority.
class PrefetchWindow {
 public:
  explicit PrefetchWindow(ipc::Operation operation) : operation_(std::move(operation)) {}

  size_t size() const { return entries_.size(); }
  // The number of images that keeps the engine busy.
  size_t get_max_size() const { return max_size_; }
  // Whether the byte limit allows another append().
  bool has_capacity() const;
  // Whether a quarter of `target_size` is missing. A refill has a fixed cost.
  bool needs_refill(size_t target_size) const;

  // Drops the entries before `image`, or all if it is absent. Returns how many were never used.
  size_t skip_to(Datum image);

  // Ignores an image that equals the last one.
  void append(Datum image);
  // Sends the appended images that the stream has capacity for. An error clears the window.
  void send(const ipc::EngineClient& engine);

  // Returns the first entry's outcome. After a system fault it returns nullopt, and the caller's
  // direct request does the retries.
  std::optional<ipc::Outcome> get_first_outcome();

 private:
  struct Entry {
    std::string stored_bytes;
    size_t image_size = 0;  // 0 for an image that is too large to prefetch.
    bool is_used = false;
    std::optional<ipc::Outcome> outcome;  // Set when it is first used.

    Datum get_image() const { return PointerGetDatum(stored_bytes.data()); }
  };

  void clear();

  ipc::Operation operation_;
  std::optional<ipc::ImageStream> stream_;
  std::deque<Entry> entries_;
  size_t unsent_count_ = 0;  // The last entries.
  size_t total_bytes_ = 0;
  size_t max_size_ = 4;
};

}  // namespace pga::pg
