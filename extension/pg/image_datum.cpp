#include "extension/pg/image_datum.h"

#include <algorithm>

#include "extension/pg/datum.h"
#include "extension/pg/guard.h"
#include "extension/pg/sha256.h"
#include "spec/image_limits.h"

extern "C" {
#include <access/detoast.h>
#include <access/table.h>
#include <access/tableam.h>
}

namespace pga::pg {

std::string_view get_stored_bytes(Datum value) {
  const char* bytes = DatumGetPointer(value);
  return {bytes, VARSIZE_ANY(bytes)};
}

size_t get_image_size(Datum image) {
  return toast_raw_datum_size(image) - VARHDRSZ;
}

std::string get_image_identity(Datum image) {
  if (VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(image))) {
    return std::string(get_stored_bytes(image));
  }
  // Oversized images of one size fail with the same error, so their bytes need not be read.
  const size_t size = get_image_size(image);
  return size > kMaxImageBytes ? std::to_string(size)
                               : compute_server_sha256(DetoastedImage(image).get_bytes());
}

std::string_view get_image_bytes(Datum image) {
  check_image_size(get_image_size(image));
  return get_bytes(image);
}

void copy_image(Datum image, std::span<char> buffer) {
  char* stored = DatumGetPointer(image);
  varatt_external pointer{};
  const bool is_on_disk = VARATT_IS_EXTERNAL_ONDISK(stored);
  if (is_on_disk) VARATT_EXTERNAL_GET_POINTER(pointer, stored);
  if (!is_on_disk || VARATT_EXTERNAL_IS_COMPRESSED(pointer)) {
    std::ranges::copy(DetoastedImage(image).get_bytes(), buffer.begin());
    return;
  }
  call([&] {
    // The fetch writes only the data that follows the result's header.
    auto* result = reinterpret_cast<varlena*>(buffer.data() - VARHDRSZ);
    const auto size = static_cast<int32>(buffer.size());
    Relation toast_table = table_open(pointer.va_toastrelid, AccessShareLock);
    table_relation_fetch_toast_slice(toast_table, pointer.va_valueid, size, 0, size, result);
    table_close(toast_table, AccessShareLock);
  });
}

DetoastedImage::~DetoastedImage() {
  const char* stored = DatumGetPointer(image_);
  if (VARATT_IS_COMPRESSED(stored) || VARATT_IS_EXTERNAL_ONDISK(stored)) {
    pfree(const_cast<char*>(bytes_.data()) - VARHDRSZ);
  }
}

}  // namespace pga::pg
