#pragma once

#include <c10/util/Exception.h>

namespace pga {

// LibTorch's CPU allocator throws a plain c10::Error, not c10::OutOfMemoryError.
inline bool is_cpu_out_of_memory(const c10::Error& error) {
  return error.msg().contains("DefaultCPUAllocator");
}

}  // namespace pga
