#include "extension/training/spool.h"

#include "extension/pg/guard.h"

extern "C" {
#include <storage/buffile.h>
}

namespace pga::pg {

Spool::Spool() : file_(call([] { return BufFileCreateTemp(false); })) {}

void Spool::append(std::string_view bytes) {
  call([&] { BufFileWrite(file_, const_cast<char*>(bytes.data()), bytes.size()); });
}

void Spool::replay(const std::function<void(std::string_view)>& consume) {
  call([&] { BufFileSeek(file_, 0, 0, SEEK_SET); });
  constexpr size_t kChunkBytes = 256 << 10;
  std::string chunk(kChunkBytes, '\0');
  while (const size_t size = call([&] { return BufFileRead(file_, chunk.data(), chunk.size()); })) {
    check_for_interrupts();
    consume({chunk.data(), size});
  }
}

void Spool::close() {
  call([&] { BufFileClose(file_); });
}

}  // namespace pga::pg
