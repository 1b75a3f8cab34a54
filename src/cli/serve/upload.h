#pragma once

// Request bodies in memory, under one limit for all of them. Not thread-safe.

#include <cstddef>
#include <list>
#include <string_view>

namespace pga::cli::serve {

inline constexpr size_t kMaxTotalUploadBytes = size_t{256} << 20;

class Upload;

class UploadBudget {
  friend class Upload;

  size_t used_bytes_ = 0;
  std::list<Upload*> incomplete_;  // Oldest first.
};

// One request body. The budget counts the bytes received, since a client can claim any
// Content-Length.
class Upload {
 public:
  explicit Upload(UploadBudget& budget) : budget_(budget) {}
  Upload(const Upload&) = delete;
  Upload& operator=(const Upload&) = delete;
  ~Upload() { discard(); }

  // If the budget is exhausted, discards the oldest incomplete uploads, which may include this one.
  // Waiting instead would let stalled uploads block all others.
  void append(std::string_view bytes);

  // Returns the body, which other uploads can no longer discard.
  std::string_view finish();

  // Frees the memory, and makes append() ignore its argument.
  void discard();
  bool is_discarded() const { return is_discarded_; }

 private:
  void grow_mapping(size_t capacity);

  UploadBudget& budget_;
  // An anonymous mapping, which grows without a copy and returns to the system when it is freed.
  char* data_ = nullptr;
  size_t size_ = 0;
  size_t capacity_ = 0;
  bool is_discarded_ = false;
};

}  // namespace pga::cli::serve
