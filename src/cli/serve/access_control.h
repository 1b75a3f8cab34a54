#pragma once

#include <expected>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace pga::cli::serve {

// Authorizes a request by its URL token and its Host and Origin headers, before its body is read.
class AccessControl {
 public:
  // Generates a new token. The Host header may be `listen_address` or one of `allowed_hosts`.
  AccessControl(const std::string& listen_address, std::vector<std::string> allowed_hosts);

  // "/TOKEN/", which starts every path. A cookie would also be sent to other ports of this host.
  const std::string& get_path_prefix() const { return path_prefix_; }

  bool is_loopback() const { return is_loopback_; }

  // Returns `path` without the prefix, or the reason why the request is denied.
  std::expected<std::string_view, std::string> authorize_request(
      std::string_view path, const std::string& host,
      const std::optional<std::string>& origin) const;

 private:
  bool is_allowed_host(const std::string& host_header) const;

  std::string path_prefix_;
  bool is_loopback_;
  std::vector<std::string> allowed_hosts_;
};

}  // namespace pga::cli::serve
