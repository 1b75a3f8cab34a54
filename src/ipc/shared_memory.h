#pragma once

#include <memory>
#include <span>

#include "common/file_descriptor.h"

namespace pga::ipc {

// Anonymous memory that one process writes and another reads. Pages are allocated when first
// written. The file is sealed, so that the reader can neither write it nor, by truncating it, crash
// the writer.
class SharedMemory {
 public:
  static SharedMemory create(size_t size);
  static SharedMemory map_read_only(const FileDescriptor& file);

  // Open only in the writer.
  const FileDescriptor& get_file() const { return file_; }
  std::span<char> get_bytes() const { return {mapping_.get(), size_}; }

 private:
  SharedMemory(const FileDescriptor& file, size_t size, int protection);

  FileDescriptor file_;
  std::shared_ptr<char> mapping_;
  size_t size_;
};

}  // namespace pga::ipc
