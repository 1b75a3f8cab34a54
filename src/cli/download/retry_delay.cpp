#include "cli/download/retry_delay.h"

#include <algorithm>
#include <charconv>
#include <limits>
#include <ranges>
#include <string>

namespace pga::cli {
namespace {

// Joins repeated fields with commas.
std::string get_response_header(CURL* transfer, const char* name) {
  std::string value;
  curl_header* header = nullptr;
  for (size_t index = 0;
       curl_easy_header(transfer, name, index, CURLH_HEADER, -1, &header) == CURLHE_OK; ++index) {
    value.append(index == 0 ? "" : ",").append(header->value);
  }
  return value;
}

std::optional<int64_t> parse_count(std::string_view text) {
  uint32_t count = 0;
  const std::errc error = std::from_chars(text.data(), text.data() + text.size(), count).ec;
  if (error == std::errc::invalid_argument) return std::nullopt;
  return error == std::errc() ? count : std::numeric_limits<uint32_t>::max();
}

// `prefix` is the parameter's name and "=".
std::optional<int64_t> find_parameter(std::string_view list, char separator,
                                      std::string_view prefix) {
  for (const auto part : std::views::split(list, separator)) {
    std::string_view parameter(part);
    while (parameter.starts_with(' ')) parameter.remove_prefix(1);
    if (parameter.starts_with(prefix)) return parse_count(parameter.substr(prefix.size()));
  }
  return std::nullopt;
}

// The seconds until every exhausted quota is reset, in any form that the IETF draft has had:
//   RateLimit: "resolvers";r=0;t=55, "api";r=9;t=200
//   RateLimit: limit=100, remaining=0, reset=55
//   RateLimit-Remaining: 0, and RateLimit-Reset: 55
std::optional<int64_t> get_rate_limit_reset(CURL* transfer) {
  std::optional<int64_t> longest;
  const auto add_quota = [&](std::optional<int64_t> remaining, std::optional<int64_t> reset) {
    if (remaining.value_or(0) == 0) longest = std::max(longest, reset);
  };
  const std::string header = get_response_header(transfer, "RateLimit");
  for (const auto item : std::views::split(header, ',')) {
    const std::string_view quota(item);
    add_quota(find_parameter(quota, ';', "r="), find_parameter(quota, ';', "t="));
  }
  add_quota(find_parameter(header, ',', "remaining="), find_parameter(header, ',', "reset="));
  add_quota(parse_count(get_response_header(transfer, "RateLimit-Remaining")),
            parse_count(get_response_header(transfer, "RateLimit-Reset")));
  return longest;
}

}  // namespace

std::optional<std::chrono::seconds> get_retry_delay(CURL* transfer) {
  curl_off_t retry_after = 0;  // libcurl converts a date to seconds.
  curl_easy_getinfo(transfer, CURLINFO_RETRY_AFTER, &retry_after);
  if (retry_after > 0) return std::chrono::seconds(retry_after);
  return get_rate_limit_reset(transfer).transform(
      [](int64_t reset) { return std::chrono::seconds(std::max<int64_t>(reset, 1)); });
}

}  // namespace pga::cli
