#pragma once

#include "ipc/messages.h"

namespace pga::engine {

// Converts the exception that is being handled. Call it only inside a catch block.
ipc::Failure describe_current_exception();

}  // namespace pga::engine
