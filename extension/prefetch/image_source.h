#pragma once

#include <optional>

#include "extension/prefetch/running_queries.h"

namespace pga::pg {

// The origin of a query's images: a column of a table scan, or of a sort over one.
struct ImageSource {
  const RunningQuery* running;  // Valid during the call that found it.
  PlanState* node;
  AttrNumber column;
};

// Returns the node of a running query whose current row holds `image`, if it is safe to execute
// that node a second time.
std::optional<ImageSource> find_image_source(Datum image);

}  // namespace pga::pg
