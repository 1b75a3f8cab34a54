#pragma once

#include <hwy/aligned_allocator.h>

#include <new>

namespace pga {

// SIMD-aligned scratch memory. It never shrinks, so steady-state inference does not allocate.
template <typename Element>
class AlignedBuffer {
 public:
  // Returns room for `count` elements. Growing discards the contents.
  Element* reserve(size_t count) {
    if (count > capacity_) {
      capacity_ = 0;
      memory_ = hwy::AllocateAligned<Element>(count);
      if (!memory_) throw std::bad_alloc();
      capacity_ = count;
    }
    return data();
  }

  Element* data() const { return memory_.get(); }

 private:
  hwy::AlignedFreeUniquePtr<Element[]> memory_;
  size_t capacity_ = 0;
};

}  // namespace pga
