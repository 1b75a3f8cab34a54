// One thread does all network I/O asynchronously, so a slow client occupies no thread. Only a
// complete request reaches the thread pools, and its response is written after it has left them.

#include "cli/serve/http_server.h"

#include <sys/resource.h>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <set>

#include "cli/serve/connection_pool.h"
#include "cli/serve/request_parser.h"
#include "common/file_descriptor.h"
#include "common/text.h"

namespace pga::cli::serve {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
namespace http = beast::http;
using asio::awaitable;
using asio::ip::tcp;
using Clock = std::chrono::steady_clock;

// For a whole header, and for each read or write of a body.
constexpr auto kIoTimeout = std::chrono::seconds(30);
constexpr size_t kReadBufferBytes = 64 << 10;
constexpr size_t kMaxClients = 1024;
// Each thread holds a second copy of its upload, in libpq.
constexpr size_t kLargeUploadThreadCount = 2;

class Client;

struct ServerState {
  const Router& router;
  UploadBudget upload_budget;
  std::set<Client*> clients;
  asio::thread_pool request_pool{ConnectionPool::kMaxConnections};
  asio::thread_pool large_upload_pool{kLargeUploadThreadCount};
};

Response make_error_response(http::status status, std::string message) {
  return {static_cast<int>(status), std::move(message)};
}

Response make_parse_error_response(const beast::error_code& error) {
  if (error == http::error::body_limit) {
    return make_error_response(
        http::status::payload_too_large,
        format_text("The upload is larger than {} MB.", kMaxUploadBytes >> 20));
  }
  return make_error_response(error == http::error::header_limit
                                 ? http::status::request_header_fields_too_large
                                 : http::status::bad_request,
                             "Invalid HTTP request: " + error.message());
}

http::response<http::string_body> make_http_message(Response response) {
  http::response<http::string_body> message;
  message.result(response.status);
  message.set(http::field::content_type, response.content_type);
  // The URL contains the token, so another process never reuses a cached response.
  message.set(http::field::cache_control,
              response.is_cacheable ? "private, max-age=3600" : "no-store");
  message.set("Content-Security-Policy",
              "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
              "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
              "require-trusted-types-for 'script'");
  message.set("X-Content-Type-Options", "nosniff");
  message.set("Referrer-Policy", "same-origin");
  message.set("Cross-Origin-Resource-Policy", "same-origin");
  message.set("Cross-Origin-Opener-Policy", "same-origin");
  if (message.result() == http::status::service_unavailable) {
    message.set(http::field::retry_after, "1");
  }
  message.content_length(response.body.size());
  message.body() = std::move(response.body);
  return message;
}

// One TCP connection. An I/O error or a timeout closes it by throwing.
class Client {
 public:
  Client(ServerState& server, tcp::socket socket) : server_(server), stream_(std::move(socket)) {
    stream_.socket().set_option(tcp::no_delay(true));
    server_.clients.insert(this);
  }
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client() { server_.clients.erase(this); }

  awaitable<void> serve_requests() {
    for (bool keep_alive = true; keep_alive;) {
      RequestParser parser(server_.upload_budget);
      Response response = co_await handle_request(parser);
      parser.upload.discard();
      keep_alive = parser.is_done() && parser.keep_alive();
      co_await write_response(parser, std::move(response), keep_alive);
    }
    co_await drain_input();
  }

  // When the server began to wait for this peer; time_point::max() while an endpoint is called.
  Clock::time_point get_wait_start() const { return wait_start_; }

  void disconnect() {
    server_.clients.erase(this);
    stream_.close();
  }

 private:
  // Throws for an I/O error. After a parse error, a response can still be sent.
  static void check_connection(const beast::error_code& error) {
    const bool is_parse_error =
        error.category() == make_error_code(http::error::bad_method).category() &&
        error != http::error::end_of_stream && error != http::error::partial_message;
    if (error && !is_parse_error) throw beast::system_error(error);
  }

  awaitable<Response> handle_request(RequestParser& parser) {
    stream_.expires_after(kIoTimeout);
    beast::error_code error =
        std::get<0>(co_await http::async_read_header(stream_, buffer_, parser, asio::as_tuple));
    check_connection(error);
    if (error && error != http::error::body_limit) co_return make_parse_error_response(error);
    auto route = server_.router.route_request(parser.request);
    if (auto* response = std::get_if<Response>(&route)) co_return std::move(*response);
    const Endpoint& endpoint = *std::get<const Endpoint*>(route);

    const bool accepts_upload = endpoint.kind == Endpoint::kUpload;
    if (!accepts_upload) parser.upload.discard();
    if (!error && !parser.is_done()) error = co_await read_body(parser);
    check_connection(error);
    if (error) co_return make_parse_error_response(error);
    if (accepts_upload && parser.upload.is_discarded()) {
      co_return make_error_response(
          http::status::service_unavailable,
          format_text("Concurrent uploads exceed the memory limit of {} MB.\nTry again.",
                      kMaxTotalUploadBytes >> 20));
    }
    // disconnect() may have run between the last read's completion and this resumption.
    if (!stream_.socket().is_open()) throw beast::system_error(asio::error::operation_aborted);

    const std::string_view body = parser.upload.finish();
    auto& pool = body.size() > kLargeUploadBytes ? server_.large_upload_pool : server_.request_pool;
    wait_start_ = Clock::time_point::max();
    co_return co_await asio::co_spawn(
        pool, call_endpoint(endpoint, parser.request, body, stream_.socket().native_handle()));
  }

  awaitable<Response> call_endpoint(const Endpoint& endpoint, const Request& request,
                                    std::string_view body, int socket) const {
    co_return server_.router.call_endpoint(endpoint, request, body, socket);
  }

  // Reads a discarded upload to its end too, since most clients read no response before that.
  awaitable<beast::error_code> read_body(RequestParser& parser) {
    if (parser.expects_continue) {
      static constexpr std::string_view kContinue = "HTTP/1.1 100 Continue\r\n\r\n";
      co_await asio::async_write(stream_, asio::buffer(kContinue));
    }
    buffer_.reserve(kReadBufferBytes);
    parser.eager(true);
    beast::error_code error;
    while (!error && !parser.is_done()) {
      stream_.expires_after(kIoTimeout);
      error = std::get<0>(co_await http::async_read_some(stream_, buffer_, parser, asio::as_tuple));
    }
    co_return error;
  }

  awaitable<void> write_response(const RequestParser& parser, Response response, bool keep_alive) {
    wait_start_ = Clock::now();
    auto message = make_http_message(std::move(response));
    message.version(parser.http_version);
    message.keep_alive(keep_alive);
    if (parser.request.method == "HEAD") message.body().clear();
    http::response_serializer<http::string_body> serializer(message);
    while (!serializer.is_done()) {
      stream_.expires_after(kIoTimeout);
      co_await http::async_write_some(stream_, serializer);
    }
  }

  // Closing a socket with unread input resets the connection, and the peer loses the response.
  awaitable<void> drain_input() {
    stream_.socket().shutdown(tcp::socket::shutdown_send);
    stream_.expires_after(kIoTimeout);
    buffer_.clear();
    while (true) co_await stream_.async_read_some(buffer_.prepare(kReadBufferBytes));
  }

  ServerState& server_;
  beast::tcp_stream stream_;
  beast::flat_buffer buffer_{kReadBufferBytes};
  Clock::time_point wait_start_ = Clock::now();
};

awaitable<void> serve_client(std::unique_ptr<Client> client) {
  co_await client->serve_requests();
}

// Raises the soft limit of file descriptors, and returns how many clients it allows.
size_t reserve_file_descriptors() {
  constexpr rlim_t kReservedDescriptors = 64;
  rlimit limit{};
  check_system_call(getrlimit(RLIMIT_NOFILE, &limit), "could not read RLIMIT_NOFILE");
  limit.rlim_cur = std::clamp(kMaxClients + kReservedDescriptors, limit.rlim_cur, limit.rlim_max);
  check_system_call(setrlimit(RLIMIT_NOFILE, &limit), "could not raise RLIMIT_NOFILE");
  return std::min(kMaxClients, limit.rlim_cur - std::min(kReservedDescriptors, limit.rlim_cur / 2));
}

// Returns false if every client is waiting for an endpoint.
bool disconnect_slowest_client(const std::set<Client*>& clients) {
  Client* slowest = std::ranges::min(clients, {}, &Client::get_wait_start);
  if (slowest->get_wait_start() == Clock::time_point::max()) return false;
  slowest->disconnect();
  return true;
}

awaitable<void> accept_clients(tcp::acceptor& acceptor, ServerState& server) {
  constexpr auto kRetryDelay = std::chrono::milliseconds(20);
  const size_t max_clients = reserve_file_descriptors();
  asio::steady_timer timer(acceptor.get_executor());
  while (true) {
    try {
      tcp::socket socket = co_await acceptor.async_accept();
      while (server.clients.size() >= max_clients && !disconnect_slowest_client(server.clients)) {
        timer.expires_after(kRetryDelay);
        co_await timer.async_wait();
      }
      asio::co_spawn(acceptor.get_executor(),
                     serve_client(std::make_unique<Client>(server, std::move(socket))),
                     asio::detached);
      continue;
    } catch (const beast::system_error&) {  // A transient error, such as ENFILE.
      timer.expires_after(kRetryDelay);
    }
    co_await timer.async_wait();
  }
}

tcp::acceptor open_acceptor(asio::io_context& context, const std::string& address, int port) {
  beast::error_code error;
  for (const auto& entry : tcp::resolver(context).resolve(address, std::to_string(port),
                                                          tcp::resolver::passive, error)) {
    try {
      const tcp::endpoint endpoint = entry.endpoint();
      tcp::acceptor acceptor(context, endpoint.protocol());
      acceptor.set_option(tcp::acceptor::reuse_address(true));
      if (endpoint.address().is_v6()) acceptor.set_option(asio::ip::v6_only(false));
      acceptor.bind(endpoint);
      acceptor.listen();
      return acceptor;
    } catch (const beast::system_error& failure) {
      error = failure.code();
    }
  }
  throw Error(sqlstate::kSystemError, format_text("could not listen on {}, port {}", address, port),
              "The port may be in use, or the address may not be local.", error.message());
}

}  // namespace

void run_http_server(const Router& router, const std::string& address, int port,
                     const std::function<void(int port)>& on_listening) {
  ServerState server{router};
  asio::io_context context(1);
  tcp::acceptor acceptor = open_acceptor(context, address, port);
  on_listening(acceptor.local_endpoint().port());
  asio::co_spawn(context, accept_clients(acceptor, server), [](const std::exception_ptr& error) {
    if (error) std::rethrow_exception(error);
  });
  context.run();
}

}  // namespace pga::cli::serve
