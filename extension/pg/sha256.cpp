#include "extension/pg/sha256.h"

#include "extension/pg/guard.h"

extern "C" {
#include <common/cryptohash.h>
#include <common/sha2.h>
#include <utils/builtins.h>
}

namespace pga::pg {

std::string compute_server_sha256(std::string_view bytes) {
  std::string hex(2 * PG_SHA256_DIGEST_LENGTH, '\0');
  call([&] {
    uint8 digest[PG_SHA256_DIGEST_LENGTH];
    pg_cryptohash_ctx* hash = pg_cryptohash_create(PG_SHA256);
    if (pg_cryptohash_init(hash) < 0 ||
        pg_cryptohash_update(hash, reinterpret_cast<const uint8*>(bytes.data()), bytes.size()) <
            0 ||
        pg_cryptohash_final(hash, digest, sizeof digest) < 0) {
      elog(ERROR, "could not compute SHA-256: %s", pg_cryptohash_error(hash));
    }
    pg_cryptohash_free(hash);
    hex_encode(reinterpret_cast<const char*>(digest), sizeof digest, hex.data());
  });
  return hex;
}

}  // namespace pga::pg
