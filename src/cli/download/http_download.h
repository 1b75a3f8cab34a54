#pragma once

#include <filesystem>
#include <string>

#include "common/error.h"

namespace pga::cli {

// The server answered with an error status, and did not ask the client to wait.
class HttpError : public Error {
 public:
  using Error::Error;
};

// Completes `file` with what `url` serves, from the file's current size on, with a progress bar.
// Retries after transient errors, and keeps what it has received if it throws. `bearer_token`,
// unless empty, is sent only to the origin of `url`.
// Returns whether the file has bytes from before the last request, which the server may not match.
bool download_file(const std::string& url, const std::string& bearer_token,
                   const std::filesystem::path& file);

// Returns `default_value` if the variable is unset or empty.
std::string get_environment_variable(const char* name, const std::string& default_value);

}  // namespace pga::cli
