#pragma once

#include <curl/curl.h>

#include <chrono>
#include <optional>

namespace pga::cli {

// The delay that the last response of `transfer` asks for, in Retry-After or else in RateLimit.
std::optional<std::chrono::seconds> get_retry_delay(CURL* transfer);

}  // namespace pga::cli
