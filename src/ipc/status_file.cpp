#include "ipc/status_file.h"

#include <nlohmann/json.hpp>

#include "common/file_lock.h"

namespace pga::ipc {
namespace {

// The text is padded to a fixed size, so that a single write replaces it.
constexpr size_t kFileBytes = 2048;
constexpr int kReadAttempts = 3;

FileDescriptor create_locked_file(const std::string& path) {
  unlink(path.c_str());
  try {
    return try_lock(path);
  } catch (const std::system_error&) {
    return {};
  }
}

}  // namespace

StatusFile::StatusFile(std::string path)
    : path_(std::move(path)), file_(create_locked_file(path_)) {}

void StatusFile::create_at_descriptor(const std::string& path, int descriptor) {
  // Standard input is /dev/null. It reserves the descriptor if the file cannot be created.
  dup2(STDIN_FILENO, descriptor);
  dup2(create_locked_file(path).get(), descriptor);
}

StatusFile::~StatusFile() {
  if (!path_.empty()) unlink(path_.c_str());
}

void StatusFile::update(const Fields& changes) {
  for (const auto& [name, value] : changes) fields_[name] = value;
  nlohmann::json object;
  for (const auto& field : fields_) {
    std::visit([&](const auto& value) { object[field.first] = value; }, field.second);
  }
  std::string text = object.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  text.resize(kFileBytes, ' ');
  std::ignore = pwrite(file_.get(), text.data(), text.size(), 0);
}

std::optional<std::string> StatusFile::read(const std::string& path) {
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!is_locked(file)) return std::nullopt;
  // A read that overlaps a write may see parts of both.
  for (int attempt = 0; attempt < kReadAttempts; ++attempt) {
    std::string text(kFileBytes, ' ');
    if (pread(file.get(), text.data(), text.size(), 0) > 0 && nlohmann::json::accept(text)) {
      return text;
    }
  }
  return std::nullopt;
}

}  // namespace pga::ipc
