#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>

#include "common/file_descriptor.h"

namespace pga::ipc {

// A JSON object that one process publishes in a file. It replaces PostgreSQL's shared memory, which
// would need a preloaded library. The writer holds a lock on the file, so the status disappears
// however that process ends. It is only informational, so write errors are ignored.
class StatusFile {
 public:
  using Fields = std::map<std::string, std::variant<std::nullptr_t, std::string, int64_t, double>>;

  explicit StatusFile(std::string path);
  ~StatusFile();

  // Construction in two steps, for a process that enters a sandbox between them.
  static void create_at_descriptor(const std::string& path, int descriptor);
  explicit StatusFile(int descriptor) : file_(dup(descriptor)) {}

  // Sets the given fields, and keeps the others.
  void update(const Fields& changes);

  // Returns the JSON text, or nullopt if no writer is running.
  static std::optional<std::string> read(const std::string& path);

 private:
  std::string path_;
  FileDescriptor file_;
  Fields fields_;
};

}  // namespace pga::ipc
