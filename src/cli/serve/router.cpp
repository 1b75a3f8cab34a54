#include "cli/serve/router.h"

#include <curl/curl.h>
#include <poll.h>

#include <algorithm>
#include <condition_variable>
#include <filesystem>
#include <ranges>
#include <thread>

#include "cli/serve/app_state.h"
#include "cli/serve/assets.h"
#include "cli/terminal.h"

namespace pga::cli::serve {
namespace {

enum HttpStatus {
  kOk = 200,
  kBadRequest = 400,
  kForbidden = 403,
  kNotFound = 404,
  kConflict = 409,
  kInternalServerError = 500,
  kServiceUnavailable = 503,
};

HttpStatus get_http_status(const Error& error) {
  const std::string& state = error.sqlstate();
  if (state == kNoDataFound) return kNotFound;
  if (state == sqlstate::kInsufficientPrivilege) return kForbidden;
  if (state == sqlstate::kNotInPrerequisiteState) return kConflict;
  const bool is_client_error = state < "50" || state == sqlstate::kProgramLimitExceeded;
  return is_client_error ? kBadRequest : kInternalServerError;
}

Response make_asset_response(std::string_view name) {
  const std::map<std::string, const char*> content_types{{".html", "text/html; charset=utf-8"},
                                                         {".css", "text/css; charset=utf-8"},
                                                         {".js", "text/javascript; charset=utf-8"},
                                                         {".svg", "image/svg+xml"}};
  return {kOk, std::string(get_assets().at(name)),
          content_types.at(std::filesystem::path(name).extension()), true};
}

std::string decode_query_component(std::string text) {
  std::ranges::replace(text, '+', ' ');
  int size = 0;
  const std::unique_ptr<char, decltype(&curl_free)> decoded(
      curl_easy_unescape(nullptr, text.c_str(), 0, &size), curl_free);
  if (!decoded) throw std::bad_alloc();
  return {decoded.get(), static_cast<size_t>(size)};
}

std::multimap<std::string, std::string> parse_query_string(std::string_view target) {
  std::multimap<std::string, std::string> parameters;
  if (!target.contains('?')) return parameters;
  for (const auto field : std::views::split(target.substr(target.find('?') + 1), '&')) {
    const std::string pair(field.begin(), field.end());
    const size_t equals = pair.find('=');
    parameters.emplace(
        decode_query_component(pair.substr(0, equals)),
        equals == std::string::npos ? "" : decode_query_component(pair.substr(equals + 1)));
  }
  return parameters;
}

// Polls `socket` until the returned thread is destroyed.
std::jthread cancel_on_disconnect(int socket, Database& database) {
  return std::jthread([socket, &database](const std::stop_token& stop) {
    constexpr auto kPollInterval = std::chrono::milliseconds(200);
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any timer;
    while (!timer.wait_for(lock, stop, kPollInterval, [&] { return stop.stop_requested(); })) {
      pollfd event{socket, POLLRDHUP, 0};
      if (poll(&event, 1, 0) > 0) database.cancel();
    }
  });
}

}  // namespace

Router::Router(AppState& app, const AccessControl& access_control)
    : app_(app), access_control_(access_control) {
  for (const auto get_endpoints :
       {get_image_endpoints, get_labeling_endpoints, get_model_endpoints, get_search_endpoints}) {
    for (const Endpoint& endpoint : get_endpoints()) {
      endpoints_.emplace("api/" + std::string(endpoint.name), endpoint);
    }
  }
  for (const char* view : {"", "search", "recognise", "teach", "models"}) {
    assets_.emplace(view, make_asset_response("index.html"));
  }
  for (const std::string_view name : std::views::keys(get_assets())) {
    if (name != "index.html") assets_.emplace(name, make_asset_response(name));
  }
}

std::variant<Response, const Endpoint*> Router::route_request(const Request& request) const {
  const auto path = access_control_.authorize_request(
      std::string_view(request.target).substr(0, request.target.find('?')), request.host,
      request.origin);
  if (!path) return Response{kForbidden, path.error()};
  const bool is_get = request.method == "GET" || request.method == "HEAD";
  if (const auto asset = assets_.find(*path); asset != assets_.end() && is_get) {
    return asset->second;
  }
  if (const auto entry = endpoints_.find(*path); entry != endpoints_.end()) {
    const Endpoint& endpoint = entry->second;
    if (endpoint.kind == Endpoint::kRead ? is_get : request.method == "POST") return &endpoint;
  }
  return Response{kNotFound, "No resource has this path and method."};
}

Response Router::call_endpoint(const Endpoint& endpoint, const Request& request,
                               std::string_view body, int socket) const {
  try {
    const auto parameters = parse_query_string(request.target);
    const ConnectionPool::Lease database =
        app_.connection_pool.acquire_connection(/*is_reusable=*/body.size() <= kLargeUploadBytes);
    const auto table = app_.get_table();
    const std::jthread disconnect_monitor = endpoint.kind == Endpoint::kWrite
                                                ? std::jthread()
                                                : cancel_on_disconnect(socket, *database);
    return {kOk, endpoint.handler({app_, *database, *table, parameters, body}),
            endpoint.content_type, std::string_view(endpoint.content_type).starts_with("image/")};
  } catch (const Error& error) {
    // The server's message may quote the upload, and a slow client would keep that in memory.
    constexpr size_t kMaxMessageBytes = 16 << 10;
    return {get_http_status(error), format_error(error).substr(0, kMaxMessageBytes)};
  } catch (const pqxx::conversion_error& error) {
    return {kBadRequest, error.what()};
  } catch (const pqxx::broken_connection& error) {
    return {kServiceUnavailable, std::string("the database is unreachable\n") + error.what()};
  } catch (const std::exception& error) {
    return {kInternalServerError, error.what()};
  }
}

}  // namespace pga::cli::serve
