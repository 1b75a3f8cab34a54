// Runs as an ipc::ChildProcess, like the engine. Exits with 0 only if malloc never returns bytes of
// a freed block.

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "engine/isolation/allocator.h"

int main() {
  pga::engine::enable_allocation_clearing();
  for (size_t size = 24; size < 1 << 20; size += size / 3) {
    for (int repetition = 0; repetition < 3; ++repetition) {
      auto* block = static_cast<char*>(std::malloc(size));
      // NOLINTNEXTLINE(clang-analyzer-*): reading new memory is the test.
      const bool is_zeroed = std::all_of(block, block + size, [](char byte) { return byte == 0; });
      std::memset(block, 'x', size);
      std::free(block);
      if (!is_zeroed) return 1;
    }
  }
}
