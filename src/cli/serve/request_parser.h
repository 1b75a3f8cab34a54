#pragma once

#include <boost/beast/http/basic_parser.hpp>

#include "cli/serve/router.h"
#include "cli/serve/upload.h"

namespace pga::cli::serve {

// Parses one request. It stores only the fields that the server uses, since Beast's own parser
// allocates for each field, which takes many times the size of a header of short fields.
class RequestParser final : public boost::beast::http::basic_parser<true> {
 public:
  explicit RequestParser(UploadBudget& budget) : upload(budget) {
    constexpr uint32_t kMaxHeaderBytes = 32 << 10;
    header_limit(kMaxHeaderBytes);
    body_limit(kMaxUploadBytes);
  }

  Request request;
  Upload upload;
  unsigned http_version = 11;  // 10 * major + minor
  bool expects_continue = false;

 private:
  using ErrorCode = boost::beast::error_code;
  using Field = boost::beast::http::field;
  using Text = boost::beast::string_view;

  void on_request_impl(boost::beast::http::verb, Text method, Text target, int version,
                       ErrorCode&) override {
    request.method = method;
    request.target = target;
    http_version = version;
  }

  void on_field_impl(Field field, Text, Text value, ErrorCode&) override {
    if (field == Field::host) request.host = value;
    if (field == Field::origin) request.origin = std::string(value);
    if (field == Field::expect) expects_continue = http_version >= 11;
  }

  size_t on_body_impl(Text bytes, ErrorCode&) override {
    upload.append(bytes);
    return bytes.size();
  }

  size_t on_chunk_body_impl(uint64_t, Text bytes, ErrorCode& error) override {
    return on_body_impl(bytes, error);
  }

  void on_response_impl(int, Text, int, ErrorCode&) override {}
  void on_trailer_field_impl(Field, Text, Text, ErrorCode&) override {}
  void on_header_impl(ErrorCode&) override {}
  void on_body_init_impl(const boost::optional<uint64_t>&, ErrorCode&) override {}
  void on_chunk_header_impl(uint64_t, Text, ErrorCode&) override {}
  void on_finish_impl(ErrorCode&) override {}
};

}  // namespace pga::cli::serve
