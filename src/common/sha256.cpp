#include "common/sha256.h"

#include <openssl/evp.h>
#include <openssl/sha.h>

#include <array>
#include <memory>
#include <vector>

#include "common/file_descriptor.h"
#include "common/text.h"

namespace pga {
namespace {

using Digest = std::array<unsigned char, SHA256_DIGEST_LENGTH>;

std::string format_digest(const Digest& digest) {
  return to_hex({reinterpret_cast<const char*>(digest.data()), digest.size()});
}

}  // namespace

std::string compute_sha256(std::string_view bytes) {
  Digest digest{};
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data());
  return format_digest(digest);
}

std::string compute_file_sha256(int descriptor) {
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(),
                                                                        EVP_MD_CTX_free);
  if (!context || EVP_DigestInit(context.get(), EVP_sha256()) != 1) throw std::bad_alloc();
  std::vector<char> buffer(256 << 10);
  while (const size_t size = check_system_call(read(descriptor, buffer.data(), buffer.size()),
                                               "could not read a file for its checksum")) {
    EVP_DigestUpdate(context.get(), buffer.data(), size);
  }
  Digest digest{};
  EVP_DigestFinal(context.get(), digest.data(), nullptr);
  return format_digest(digest);
}

}  // namespace pga
