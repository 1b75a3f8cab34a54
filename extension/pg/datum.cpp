#include "extension/pg/datum.h"

extern "C" {
#include <catalog/pg_type.h>
#include <mb/pg_wchar.h>
#include <utils/array.h>
#include <utils/builtins.h>
}

namespace pga::pg {

std::string_view get_bytes(Datum value) {
  auto* stored = reinterpret_cast<varlena*>(DatumGetPointer(value));
  if (VARATT_IS_COMPRESSED(stored) || VARATT_IS_EXTERNAL(stored)) {
    stored = call([&] { return pg_detoast_datum_packed(stored); });
  }
  return {VARDATA_ANY(stored), VARSIZE_ANY_EXHDR(stored)};
}

Datum make_bytea_datum(std::string_view bytes) {
  auto* value = call([&] { return static_cast<bytea*>(palloc(VARHDRSZ + bytes.size())); });
  SET_VARSIZE(value, VARHDRSZ + bytes.size());
  bytes.copy(VARDATA(value), bytes.size());
  return PointerGetDatum(value);
}

std::vector<std::optional<Datum>> get_array_elements(Datum array) {
  Datum* values = nullptr;
  bool* nulls = nullptr;
  int count = 0;
  call([&] {
    ArrayType* detoasted = DatumGetArrayTypeP(array);
    deconstruct_array(detoasted, ARR_ELEMTYPE(detoasted), -1, false, TYPALIGN_INT, &values, &nulls,
                      &count);
  });
  std::vector<std::optional<Datum>> elements(count);
  for (int i = 0; i < count; ++i) {
    if (!nulls[i]) elements[i] = values[i];
  }
  return elements;
}

std::string to_utf8(std::string_view server_text) {
  const char* converted = call([&] {
    return pg_server_to_any(server_text.data(), static_cast<int>(server_text.size()), PG_UTF8);
  });
  return converted == server_text.data() ? std::string(server_text) : std::string(converted);
}

char* to_server_encoding(std::string_view utf8) {
  return call([&] {
    char* converted = pg_any_to_server(utf8.data(), static_cast<int>(utf8.size()), PG_UTF8);
    return converted == utf8.data() ? pnstrdup(utf8.data(), utf8.size()) : converted;
  });
}

std::string get_utf8_text(Datum text_value) {
  return to_utf8(get_bytes(text_value));
}

Datum make_text_datum(std::string_view utf8) {
  return make_bytea_datum(to_server_encoding(utf8));
}

}  // namespace pga::pg
