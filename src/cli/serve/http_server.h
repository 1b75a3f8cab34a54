#pragma once

#include <functional>
#include <string>

#include "cli/serve/router.h"

namespace pga::cli::serve {

// Serves requests until the process exits. If `port` is 0, the system chooses one, and
// `on_listening` receives it.
void run_http_server(const Router& router, const std::string& address, int port,
                     const std::function<void(int port)>& on_listening);

}  // namespace pga::cli::serve
