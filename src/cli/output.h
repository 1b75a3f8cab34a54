#pragma once

// Prints results on standard output. Subcommands build them as JSON, which is printed either as it
// is or as aligned text.

#include <string>
#include <string_view>

#include "cli/command.h"
#include "cli/database.h"

namespace pga::cli {

// Returns one line of ASCII, which cannot contain a terminal escape sequence.
std::string serialize_json(const Json& value);
void print_json(const Json& value);

// Returns text that is escaped for a terminal. A label vector becomes "dog 0.930, sofa 0.540".
std::string format_value(const Json& value);

// Prints an array of objects that have the same keys. Omits columns that are null in every row.
void print_table(const Json& rows);

// Prints one line for each non-null member of `object`.
void print_fields(const Json& object);

// The files that a subcommand skipped. Each is printed on standard error when it is added.
class FileErrorLog {
 public:
  void add(std::string_view path, std::string_view cause);
  void add(std::string_view path, const Error& error);

  // An array of {path, cause}.
  const Json& get_entries() const { return entries_; }
  ExitCode get_exit_code() const {
    return entries_.empty() ? ExitCode::kSuccess : ExitCode::kPartialFailure;
  }

 private:
  Json entries_ = Json::array();
};

}  // namespace pga::cli
