#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>

#include "cli/serve/access_control.h"
#include "cli/serve/endpoint.h"

namespace pga::cli::serve {

// libpq copies a body into a buffer that it never shrinks. After a larger body than this, the
// connection is closed to free that buffer.
inline constexpr size_t kLargeUploadBytes = size_t{4} << 20;

struct Request {
  std::string method;
  std::string target;  // The path and the query string.
  std::string host;
  std::optional<std::string> origin;
};

struct Response {
  int status;
  std::string body;
  const char* content_type = "text/plain; charset=utf-8";
  bool is_cacheable = false;
};

// Maps a request to its response. Does no HTTP I/O.
class Router {
 public:
  Router(AppState& app, const AccessControl& access_control);

  // Returns the response if the headers determine it, or else the endpoint to call. Never blocks.
  std::variant<Response, const Endpoint*> route_request(const Request& request) const;

  // Blocks on the database. Cancels a read-only query if the peer of `socket` disconnects.
  Response call_endpoint(const Endpoint& endpoint, const Request& request, std::string_view body,
                         int socket) const;

 private:
  AppState& app_;
  const AccessControl& access_control_;
  // Both are keyed by the path without the token prefix.
  std::map<std::string, Endpoint, std::less<>> endpoints_;
  std::map<std::string, Response, std::less<>> assets_;
};

}  // namespace pga::cli::serve
