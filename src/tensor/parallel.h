#pragma once

#include <functional>

namespace pga {

namespace detail {
void parallel_for(int count, const std::function<void(int)>& body);
}

// Calls body(0) to body(count - 1) on the caller and on idle threads of its TBB arena. The caller
// steals no unrelated task while it waits, so nothing else overwrites its thread-local buffers.
void parallel_for(int count, const auto& body) {
  detail::parallel_for(count, std::cref(body));  // std::function does not allocate for a reference.
}

}  // namespace pga
