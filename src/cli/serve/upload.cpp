#include "cli/serve/upload.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

namespace pga::cli::serve {

void Upload::append(std::string_view bytes) {
  if (is_discarded_ || bytes.empty()) return;
  if (size_ == 0) budget_.incomplete_.push_back(this);
  if (size_ + bytes.size() > capacity_) {
    const size_t page_size = getpagesize();
    grow_mapping((size_ + bytes.size() + page_size - 1) / page_size * page_size);
    if (is_discarded_) return;
  }
  std::ranges::copy(bytes, data_ + size_);
  size_ += bytes.size();
}

void Upload::grow_mapping(size_t capacity) {
  while (budget_.used_bytes_ + capacity - capacity_ > kMaxTotalUploadBytes) {
    budget_.incomplete_.front()->discard();
    if (is_discarded_) return;
  }
  void* mapping = data_ == nullptr ? mmap(nullptr, capacity, PROT_READ | PROT_WRITE,
                                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                                   : mremap(data_, capacity_, capacity, MREMAP_MAYMOVE);
  if (mapping == MAP_FAILED) return discard();
  data_ = static_cast<char*>(mapping);
  budget_.used_bytes_ += capacity - capacity_;
  capacity_ = capacity;
}

std::string_view Upload::finish() {
  budget_.incomplete_.remove(this);
  return {data_, size_};
}

void Upload::discard() {
  budget_.incomplete_.remove(this);
  if (data_ != nullptr) munmap(data_, capacity_);
  budget_.used_bytes_ -= capacity_;
  data_ = nullptr;
  size_ = capacity_ = 0;
  is_discarded_ = true;
}

}  // namespace pga::cli::serve
