#pragma once

#include <functional>

namespace pga::pg {

// Runs speculative work, on rows that the query may never reach, and returns whether it succeeded.
// It rethrows only errors that apply to the whole query, such as a cancel.
bool try_in_subtransaction(const std::function<void()>& work);

}  // namespace pga::pg
