#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string_view>

namespace pga::ipc {

// Parses untrusted MessagePack. Unlike json::from_msgpack, it limits the nesting depth, so that no
// input overflows the stack.
nlohmann::json parse_msgpack(std::string_view bytes);

}  // namespace pga::ipc
