#pragma once

// Memory management for calls into the codec libraries.

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <new>

namespace pga::image {

// Wraps the result of a C library's allocation function. Throws std::bad_alloc if it is null.
template <class T, class Deleter>
std::unique_ptr<T, Deleter> take_ownership(T* pointer, Deleter deleter) {
  if (pointer == nullptr) throw std::bad_alloc();
  return {pointer, deleter};
}

// Several libraries report invalid data and a failed allocation in the same way, but only the first
// is an error of the image. A failed allocation sets errno, whichever library requested it.
class OutOfMemoryDetector {
 public:
  OutOfMemoryDetector() { errno = 0; }

  // Call it after a library function has failed.
  void throw_if_out_of_memory() const {
    if (errno == ENOMEM) throw std::bad_alloc();
  }
};

// A zero-filled output buffer, which cannot leak the pixels of an earlier image. Unlike a vector,
// it touches no page until it is written, so a small file that declares a large size costs little.
class ZeroedBuffer {
 public:
  explicit ZeroedBuffer(size_t size)
      : bytes_(take_ownership(static_cast<uint8_t*>(std::calloc(size, 1)), &std::free)) {}

  uint8_t* data() const { return bytes_.get(); }

 private:
  std::unique_ptr<uint8_t, decltype(&std::free)> bytes_;
};

}  // namespace pga::image
