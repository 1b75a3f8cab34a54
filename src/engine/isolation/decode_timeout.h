#pragma once

#include <optional>

#include "engine/isolation/watchdog.h"
#include "engine/request.h"

namespace pga::engine {

// Enforces pg_annotate.decode_timeout on the scope in which a decoder reads the item's image. A
// hung thread cannot be interrupted, so the engine reports the image to its client and exits.
class DecodeTimeout {
 public:
  // Until this is called, there is no timeout.
  static void enable(std::chrono::milliseconds timeout);

  explicit DecodeTimeout(const Item& item);

 private:
  std::optional<Watchdog::Timer> timer_;
};

}  // namespace pga::engine
