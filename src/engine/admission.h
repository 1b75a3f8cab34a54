#pragma once

#include "engine/request.h"

namespace pga::engine {

// Appends an input to the request. For an image it estimates the cost of decoding, and fails the
// input at once if the header is invalid or decoding would exceed `memory_limit` bytes.
void admit_input(const std::shared_ptr<Request>& request, std::string_view bytes,
                 std::vector<std::string> words, size_t memory_limit);

}  // namespace pga::engine
