#include "extension/labelvec/type_support.h"

extern "C" {
#include <catalog/pg_type_d.h>
#include <libpq/pqformat.h>
#include <utils/array.h>
#if PG_VERSION_NUM >= 160000
#include <nodes/miscnodes.h>
#endif
}

namespace pga::pg {
namespace {

constexpr int kBinaryVersion = 1;

// Returns false if the caller has not requested soft errors.
bool save_soft_error([[maybe_unused]] Node* context, [[maybe_unused]] const Error& error) {
#if PG_VERSION_NUM >= 160000
  if (context != nullptr && IsA(context, ErrorSaveContext)) {
    const std::string& state = error.sqlstate();
    const char* message = to_server_encoding(error.what());
    const char* detail = to_server_encoding(error.detail());
    const char* hint = to_server_encoding(error.hint());
    call([&] {
      errsave(context, errcode(MAKE_SQLSTATE(state[0], state[1], state[2], state[3], state[4])),
              errmsg("%s", message), *detail != '\0' ? errdetail("%s", detail) : 0,
              *hint != '\0' ? errhint("%s", hint) : 0);
    });
    return true;
  }
#endif
  return false;
}

}  // namespace

varlena* DetoastedDatum::detoast(varlena* stored) {
  return call([&] { return pg_detoast_datum_packed(stored); });
}

Datum parse_input_datum(FunctionCallInfo fcinfo,
                        std::string (*parse)(std::string_view server_text)) {
  try {
    return make_bytea_datum(parse(PG_GETARG_CSTRING(0)));
  } catch (const Error& error) {
    if (!save_soft_error(fcinfo->context, error)) throw;
    return 0;
  }
}

StringInfoData begin_send() {
  StringInfoData message;
  call([&] {
    pq_begintypsend(&message);
    pq_sendbyte(&message, kBinaryVersion);
  });
  return message;
}

StringInfo begin_receive(FunctionCallInfo fcinfo, const char* type) {
  auto* message = reinterpret_cast<StringInfo>(PG_GETARG_POINTER(0));
  const int version = call([&] { return pq_getmsgbyte(message); });
  if (version != kBinaryVersion) {
    throw Error(sqlstate::kInvalidBinaryRepresentation,
                "unsupported " + std::string(type) + " version number " + std::to_string(version));
  }
  return message;
}

std::string receive_text(StringInfo message, int bytes) {
  int length = 0;
  const char* server_text = call([&] { return pq_getmsgtext(message, bytes, &length); });
  return to_utf8({server_text, static_cast<std::size_t>(length)});
}

std::vector<std::string> get_array_strings(Datum text_array, void (*check_count)(std::size_t)) {
  ArrayIterator elements =
      call([&] { return array_create_iterator(DatumGetArrayTypeP(text_array), 0, nullptr); });
  std::vector<std::string> strings;
  Datum element = 0;
  bool is_null = false;
  while (array_iterate(elements, &element, &is_null)) {
    check_for_interrupts();
    if (is_null) continue;
    check_count(strings.size() + 1);
    strings.push_back(get_utf8_text(element));
  }
  return strings;
}

Datum make_text_array_datum(std::span<const std::string> utf8) {
  std::vector<Datum> elements;
  elements.reserve(utf8.size());
  for (const std::string& element : utf8) elements.push_back(make_text_datum(element));
  return PointerGetDatum(call([&] {
    return construct_array(elements.data(), static_cast<int>(elements.size()), TEXTOID, -1, false,
                           TYPALIGN_INT);
  }));
}

}  // namespace pga::pg
