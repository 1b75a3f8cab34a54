#pragma once

// Locks that elect one process, and that its death releases.

#include <fcntl.h>

#include <string>

#include "common/file_descriptor.h"

namespace pga {

// Holds the lock while it is open. Not open when another process has it.
inline FileDescriptor try_lock(const std::string& path) {
  FileDescriptor file(check_system_call(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600),
                                        "could not open a lock file"));
  struct flock whole{.l_type = F_WRLCK};
  return fcntl(file.get(), F_OFD_SETLK, &whole) == 0 ? std::move(file) : FileDescriptor();
}

// Only asks, so it cannot make anyone lose an election.
inline bool is_locked(const FileDescriptor& file) {
  struct flock whole{.l_type = F_WRLCK};
  return fcntl(file.get(), F_OFD_GETLK, &whole) == 0 && whole.l_type != F_UNLCK;
}

inline bool is_locked(const std::string& path) {
  return is_locked(FileDescriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC)));
}

}  // namespace pga
