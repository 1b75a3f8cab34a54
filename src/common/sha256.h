#pragma once

#include <string>
#include <string_view>

namespace pga {

// Both return the digest in lower-case hexadecimal.
std::string compute_sha256(std::string_view bytes);
// Hashes from the descriptor's current offset to the end of the file.
std::string compute_file_sha256(int descriptor);

}  // namespace pga
