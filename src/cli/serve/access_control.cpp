#include "cli/serve/access_control.h"

#include <arpa/inet.h>
#include <openssl/crypto.h>
#include <strings.h>
#include <unistd.h>

#include <algorithm>

#include "common/file_descriptor.h"
#include "common/text.h"

namespace pga::cli::serve {
namespace {

std::string generate_token() {
  std::string bytes(16, '\0');
  check_system_call(getentropy(bytes.data(), bytes.size()), "could not generate a token");
  return to_hex(bytes);
}

bool is_ip_address(const std::string& host) {
  in6_addr address{};
  return inet_pton(AF_INET, host.c_str(), &address) == 1 ||
         inet_pton(AF_INET6, host.c_str(), &address) == 1;
}

bool is_loopback_host(const std::string& host) {
  return host == "localhost" || host == "::1" || (host.starts_with("127.") && is_ip_address(host));
}

// The port is not checked, since a tunnel may use another.
std::string strip_port(const std::string& host_header) {
  if (host_header.starts_with('[')) return host_header.substr(1, host_header.find(']') - 1);
  return host_header.substr(0, host_header.find(':'));
}

}  // namespace

AccessControl::AccessControl(const std::string& listen_address,
                             std::vector<std::string> allowed_hosts)
    : path_prefix_('/' + generate_token() + '/'),
      is_loopback_(is_loopback_host(listen_address)),
      allowed_hosts_(std::move(allowed_hosts)) {
  allowed_hosts_.push_back(listen_address);
}

// Prevents DNS rebinding, which needs a host name: an IP address is safe.
bool AccessControl::is_allowed_host(const std::string& host_header) const {
  const std::string host = strip_port(host_header);
  const auto is_match = [&](const std::string& name) {
    return strcasecmp(name.c_str(), host.c_str()) == 0;
  };
  return is_loopback_host(host) || (!is_loopback_ && is_ip_address(host)) ||
         std::ranges::any_of(allowed_hosts_, is_match);
}

std::expected<std::string_view, std::string> AccessControl::authorize_request(
    std::string_view path, const std::string& host,
    const std::optional<std::string>& origin) const {
  if (!is_allowed_host(host)) {
    return std::unexpected(
        "The page is not served under this host name.\n--allow-host adds a name.");
  }
  if (origin && origin != "http://" + host && origin != "https://" + host) {
    return std::unexpected("Cross-origin requests are not allowed.");
  }
  // The comparison takes constant time.
  if (path.size() < path_prefix_.size() ||
      CRYPTO_memcmp(path.data(), path_prefix_.data(), path_prefix_.size()) != 0) {
    return std::unexpected(
        "This URL lacks the token.\nOpen the URL that pg_annotate serve printed last.");
  }
  return path.substr(path_prefix_.size());
}

}  // namespace pga::cli::serve
