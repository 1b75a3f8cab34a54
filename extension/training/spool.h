#pragma once

#include <functional>
#include <string_view>

struct BufFile;

namespace pga::pg {

// A temporary file of the server. The end of the transaction removes it.
class Spool {
 public:
  Spool();

  void append(std::string_view bytes);
  // Passes the whole contents to `consume`, in chunks.
  void replay(const std::function<void(std::string_view)>& consume);
  void close();

 private:
  BufFile* file_;
};

}  // namespace pga::pg
