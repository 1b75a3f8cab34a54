#include "extension/prefetch/prefetch_window.h"

#include <algorithm>

#include "extension/pg/image_datum.h"
#include "extension/prefetch/subtransaction.h"

namespace pga::pg {

constexpr size_t kMaxWindowBytes = ipc::ImageStream::kMaxPendingBytes;

// With a margin for the image that exceeds it.
bool PrefetchWindow::has_capacity() const {
  return total_bytes_ < kMaxWindowBytes / 8 * 7;
}

bool PrefetchWindow::needs_refill(size_t target_size) const {
  return size() + std::max<size_t>(target_size / 4, 1) <= target_size &&
         total_bytes_ < kMaxWindowBytes / 8 * 5;
}

void PrefetchWindow::clear() {
  // An idle stream is kept, and closing a busy one cancels its work.
  if (stream_ && stream_->size() > 0) stream_.reset();
  entries_.clear();
  unsent_count_ = total_bytes_ = 0;
}

size_t PrefetchWindow::skip_to(Datum image) {
  const auto found = std::ranges::find(entries_, get_stored_bytes(image), &Entry::stored_bytes);
  const size_t unused_count = std::ranges::count(entries_.begin(), found, false, &Entry::is_used);
  size_t dropped_count = found - entries_.begin();
  if (found == entries_.end() || dropped_count > size() - unsent_count_) {
    clear();
    return unused_count;
  }
  for (; dropped_count > 0; --dropped_count) {
    if (!entries_.front().is_used) get_first_outcome();
    total_bytes_ -= entries_.front().image_size;
    entries_.pop_front();
  }
  return unused_count;
}

void PrefetchWindow::append(Datum image) {
  const size_t image_size = get_image_size(image) > kMaxWindowBytes ? 0 : get_image_size(image);
  if (!entries_.empty() && entries_.back().stored_bytes == get_stored_bytes(image)) return;
  entries_.push_back({std::string(get_stored_bytes(image)), image_size});
  total_bytes_ += image_size;
  ++unsent_count_;
}

void PrefetchWindow::send(const ipc::EngineClient& engine) {
  const auto can_send = [&] {
    return unsent_count_ > 0 &&
           (!stream_ || stream_->has_capacity(entries_[size() - unsent_count_].image_size));
  };
  if (!can_send()) return;
  const bool has_succeeded = try_in_subtransaction([&] {
    ipc::ImageStream& stream =
        stream_ ? *stream_ : stream_.emplace(engine, operation_, ipc::Priority::kBulk);
    max_size_ = stream.get_window_size();
    for (; can_send(); --unsent_count_) {
      const Entry& entry = entries_[size() - unsent_count_];
      stream.push(entry.image_size, [&](std::span<char> buffer) {
        if (!buffer.empty()) copy_image(entry.get_image(), buffer);
      });
    }
    stream.flush();
  });
  if (!has_succeeded) clear();
}

std::optional<ipc::Outcome> PrefetchWindow::get_first_outcome() {
  if (unsent_count_ == size() || !stream_) return std::nullopt;
  Entry& entry = entries_.front();
  if (!entry.is_used) entry.outcome = stream_->try_pop();
  entry.is_used = true;
  return entry.image_size > 0 ? entry.outcome : std::nullopt;
}

}  // namespace pga::pg
