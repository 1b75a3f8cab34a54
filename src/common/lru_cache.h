#pragma once

#include <algorithm>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string>

namespace pga {

// A thread-safe cache that evicts the least recently used values while their total cost exceeds
// `capacity`, but never the newest. An evicted value stays alive while it is in use.
template <typename Value>
class LruCache {
 public:
  using Pointer = std::shared_ptr<const Value>;

  explicit LruCache(size_t capacity) : capacity_(capacity) {}

  Pointer find(const std::string& key) {
    const std::lock_guard lock(entries_mutex_);
    const auto found = std::ranges::find(entries_, key, &Entry::key);
    if (found == entries_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found);
    return found->value;
  }

  // Loads are serialized, so concurrent misses of one key load it once. A hit never waits for a
  // load.
  Pointer find_or_load(const std::string& key, size_t cost, const std::function<Pointer()>& load) {
    if (Pointer value = find(key)) return value;
    const std::lock_guard load_lock(load_mutex_);
    if (Pointer value = find(key)) return value;
    Pointer value = load();
    const std::lock_guard lock(entries_mutex_);
    entries_.push_front({key, value, cost});
    for (total_cost_ += cost; total_cost_ > capacity_ && entries_.size() > 1; entries_.pop_back()) {
      total_cost_ -= entries_.back().cost;
    }
    return value;
  }

 private:
  struct Entry {
    std::string key;
    Pointer value;
    size_t cost;
  };

  size_t capacity_;
  size_t total_cost_ = 0;
  std::mutex load_mutex_;
  std::mutex entries_mutex_;
  std::list<Entry> entries_;
};

}  // namespace pga
