#include "ipc/shared_memory.h"

#include <fcntl.h>
#include <sys/mman.h>

namespace pga::ipc {

SharedMemory::SharedMemory(const FileDescriptor& file, size_t size, int protection) : size_(size) {
  void* address = mmap(nullptr, size, protection, MAP_SHARED, file.get(), 0);
  check_system_call(address == MAP_FAILED ? -1 : 0, "could not map shared memory");
  mapping_.reset(static_cast<char*>(address), [size](char* start) { munmap(start, size); });
}

SharedMemory SharedMemory::create(size_t size) {
  FileDescriptor file(
      check_system_call(memfd_create("pg_annotate", MFD_CLOEXEC | MFD_ALLOW_SEALING),
                        "could not create shared memory"));
  check_system_call(ftruncate(file.get(), static_cast<off_t>(size)),
                    "could not resize shared memory");
  SharedMemory memory(file, size, PROT_READ | PROT_WRITE);
  check_system_call(
      fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_FUTURE_WRITE),
      "could not seal shared memory");
  memory.file_ = std::move(file);
  return memory;
}

SharedMemory SharedMemory::map_read_only(const FileDescriptor& file) {
  const size_t size =
      check_system_call(lseek(file.get(), 0, SEEK_END), "could not read shared memory");
  return {file, size, PROT_READ};
}

}  // namespace pga::ipc
