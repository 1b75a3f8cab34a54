#pragma once

#include <string>
#include <string_view>

namespace pga::pg {

// Returns lower-case hexadecimal. Uses the server's implementation, which is usually OpenSSL's.
std::string compute_server_sha256(std::string_view bytes);

}  // namespace pga::pg
