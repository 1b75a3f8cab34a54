#include "cli/download/http_download.h"

#include <curl/curl.h>

#include <fstream>
#include <thread>

#include "cli/download/retry_delay.h"
#include "cli/progress.h"
#include "cli/terminal.h"
#include "common/file_descriptor.h"
#include "common/text.h"

namespace pga::cli {
namespace {

namespace fs = std::filesystem;

constexpr long kPartialContent = 206;
constexpr long kUnauthorized = 401;
constexpr long kRangeNotSatisfiable = 416;
constexpr long kTooManyRequests = 429;

long get_response_status(CURL* transfer) {
  long status = 0;
  curl_easy_getinfo(transfer, CURLINFO_RESPONSE_CODE, &status);
  return status;
}

curl_off_t get_file_size(const fs::path& file) {
  return fs::exists(file) ? static_cast<curl_off_t>(fs::file_size(file)) : 0;
}

// One request, for the bytes that `file` lacks.
struct DownloadAttempt {
  CURL* transfer;
  const fs::path& file;
  curl_off_t offset = get_file_size(file);
  std::ofstream output;
  ProgressBar bar;

  static size_t write_body(char* bytes, size_t /*one*/, size_t size, void* self) {
    auto& attempt = *static_cast<DownloadAttempt*>(self);
    if (!attempt.output.is_open()) {
      // A server that ignores Range sends the whole file.
      if (get_response_status(attempt.transfer) != kPartialContent) attempt.offset = 0;
      attempt.output.open(attempt.file, attempt.offset > 0 ? std::ios::app : std::ios::trunc);
    }
    return attempt.output.write(bytes, std::streamsize(size)) ? size : 0;
  }

  static int show_progress(void* self, curl_off_t total, curl_off_t received, curl_off_t,
                           curl_off_t) {
    static_cast<DownloadAttempt*>(self)->bar.update("downloading MB", received >> 20, total >> 20);
    return 0;
  }

  CURLcode perform() {
    // CURLOPT_RESUME_FROM would fail on a server that ignores Range.
    const std::string range = format_text("{}-", offset);
    curl_easy_setopt(transfer, CURLOPT_RANGE, offset > 0 ? range.c_str() : nullptr);
    curl_easy_setopt(transfer, CURLOPT_WRITEFUNCTION, write_body);
    curl_easy_setopt(transfer, CURLOPT_WRITEDATA, this);
    curl_easy_setopt(transfer, CURLOPT_XFERINFOFUNCTION, show_progress);
    curl_easy_setopt(transfer, CURLOPT_XFERINFODATA, this);
    const CURLcode result = curl_easy_perform(transfer);
    if (output.is_open()) output.close();
    check_system_call(output ? 0 : -1, ("could not write " + file.string()).c_str());
    return result;
  }
};

bool is_transient(CURLcode result, long status) {
  constexpr long kRequestTimeout = 408;
  constexpr std::array kNetworkErrors{
      CURLE_OPERATION_TIMEDOUT, CURLE_PARTIAL_FILE, CURLE_RECV_ERROR,  CURLE_SEND_ERROR,
      CURLE_GOT_NOTHING,        CURLE_HTTP2,        CURLE_HTTP2_STREAM};
  return status == kRequestTimeout || status == kTooManyRequests || status >= 500 ||
         std::ranges::contains(kNetworkErrors, result);
}

bool has_credentials(const std::string& url) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  char* user = nullptr;
  curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), CURLU_GUESS_SCHEME);
  const bool has_user = curl_url_get(parsed.get(), CURLUPART_USER, &user, 0) == CURLUE_OK;
  curl_free(user);
  return has_user;
}

// libcurl withholds the token after a redirect to another scheme, host or port.
void set_bearer_token(CURL* transfer, const char* token) {
  curl_easy_setopt(transfer, CURLOPT_HTTPAUTH, token != nullptr ? CURLAUTH_BEARER : CURLAUTH_BASIC);
  curl_easy_setopt(transfer, CURLOPT_XOAUTH2_BEARER, token);
}

void configure_transfer(CURL* transfer, const std::string& url) {
  curl_easy_setopt(transfer, CURLOPT_URL, url.c_str());
  curl_easy_setopt(transfer, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(transfer, CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(transfer, CURLOPT_FAILONERROR, 1L);
  curl_easy_setopt(transfer, CURLOPT_USERAGENT, "pg_annotate/" PG_ANNOTATE_VERSION);
  curl_easy_setopt(transfer, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(transfer, CURLOPT_LOW_SPEED_TIME, 300L);  // A mirror may fetch it all first.
  curl_easy_setopt(transfer, CURLOPT_NOPROGRESS, 0L);
  // The curl program reads these, but its library does not.
  const std::string ca_bundle_path =
      get_environment_variable("CURL_CA_BUNDLE", get_environment_variable("SSL_CERT_FILE", ""));
  if (!ca_bundle_path.empty()) curl_easy_setopt(transfer, CURLOPT_CAINFO, ca_bundle_path.c_str());
}

[[noreturn]] void throw_download_error(const std::string& url, long status, std::string cause,
                                       std::optional<std::chrono::seconds> retry_delay) {
  constexpr long kForbidden = 403;
  const std::string message = "could not download " + url;
  if (retry_delay || status == kTooManyRequests) {
    if (retry_delay) cause += format_text(", and asks to wait {}", *retry_delay);
    throw Error(sqlstate::kSystemError, message,
                "Run the command again later. HF_TOKEN raises the hub's rate limit.", cause);
  }
  const char* hint = status == kUnauthorized || status == kForbidden
                         ? "A private or gated repository needs a valid HF_TOKEN."
                         : "HF_ENDPOINT names a mirror, and https_proxy a proxy.";
  if (status >= 400) throw HttpError(sqlstate::kSystemError, message, hint, cause);
  throw Error(sqlstate::kSystemError, message, hint, cause);
}

}  // namespace

bool download_file(const std::string& url, const std::string& bearer_token, const fs::path& file) {
  // Both count consecutive attempts that add nothing to the file.
  constexpr int kMaxAttempts = 4;
  constexpr int kMaxRateLimitedAttempts = 8;
  constexpr std::chrono::minutes kMaxRetryDelay(10);  // The hub's quotas last 5 minutes.

  std::array<char, CURL_ERROR_SIZE> cause{};
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> owner(curl_easy_init(),
                                                                  curl_easy_cleanup);
  CURL* transfer = owner.get();
  if (transfer == nullptr) throw std::bad_alloc();
  configure_transfer(transfer, url);
  curl_easy_setopt(transfer, CURLOPT_ERRORBUFFER, cause.data());
  bool sends_token = !bearer_token.empty() && !has_credentials(url);

  curl_off_t max_size = get_file_size(file);
  for (int failure_count = 0;;) {
    set_bearer_token(transfer, sends_token ? bearer_token.c_str() : nullptr);
    DownloadAttempt attempt{transfer, file};
    const CURLcode result = attempt.perform();
    const long status = get_response_status(transfer);
    if (result == CURLE_OK || (status == kRangeNotSatisfiable && attempt.offset > 0)) {
      return attempt.offset > 0;
    }
    if (status == kUnauthorized && std::exchange(sends_token, false)) {
      print_note("the token was rejected; retrying without it");  // A public file needs none.
      continue;
    }
    if (!is_transient(result, status)) throw_download_error(url, status, cause.data(), {});
    if (const curl_off_t size = get_file_size(file); size > max_size) {
      max_size = size;
      failure_count = 0;
    }
    const auto retry_delay = get_retry_delay(transfer);
    if (++failure_count >= (retry_delay ? kMaxRateLimitedAttempts : kMaxAttempts) ||
        retry_delay > kMaxRetryDelay) {
      throw_download_error(url, status, cause.data(), retry_delay);
    }
    const auto delay = retry_delay.value_or(std::chrono::seconds(failure_count));
    print_note(format_text("retrying in {}: {}", delay, cause.data()));
    std::this_thread::sleep_for(delay);
  }
}

std::string get_environment_variable(const char* name, const std::string& default_value) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets any.
  return value != nullptr && *value != '\0' ? value : default_value;
}

}  // namespace pga::cli
