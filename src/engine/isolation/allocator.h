#pragma once

#include <malloc.h>

namespace pga::engine {

// Makes malloc zero new memory and overwrite freed memory, so that a decoder which fails to fill a
// buffer cannot leak another user's image. Blocks of the per-thread cache would bypass that, so
// ipc::ChildProcess starts the engine without one. Call it before any thread starts.
inline void enable_allocation_clearing() {
  mallopt(M_PERTURB, 0xFF);  // NOLINT(concurrency-mt-unsafe)
}

}  // namespace pga::engine
