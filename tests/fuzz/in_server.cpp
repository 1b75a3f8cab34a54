// Our types are read with PostgreSQL's own lexer, buffers and encodings, which only the postgres
// program has. Preloaded into it, this library runs libFuzzer in place of the server.

#include "fuzz/in_server.h"

#include "extension/pg/datum.h"
#include "fuzz/fuzz.h"

extern "C" {
#include <lib/stringinfo.h>
#include <mb/pg_wchar.h>
#include <utils/memutils.h>

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);
int LLVMFuzzerRunDriver(int* count, char*** arguments, int (*test)(const uint8_t*, size_t));
}

namespace pga::fuzz {
namespace {

std::optional<std::string> try_call(PGFunction function, const void* argument) {
  try {
    return std::string(pg::get_bytes(
        pg::call([&] { return DirectFunctionCall1(function, PointerGetDatum(argument)); })));
  } catch (const pg::ServerError& error) {
    require(error.data->sqlerrcode != ERRCODE_INTERNAL_ERROR, error.data->message);
    return std::nullopt;
  }
}

// The server validates the encoding before it calls a function.
bool is_valid_text(std::string_view text) {
  return pg_verifymbstr(text.data(), static_cast<int>(text.size()), true);
}

int test_in_reset_context(const uint8_t* data, size_t size) {
  MemoryContextReset(CurrentMemoryContext);
  return LLVMFuzzerTestOneInput(data, size);
}

}  // namespace

std::optional<std::string> call_with_text(PGFunction function, std::string_view text) {
  if (!is_valid_text(text)) return std::nullopt;
  return try_call(function, DatumGetPointer(pg::make_bytea_datum(text)));
}

// These two pass memory from malloc, whose bounds AddressSanitizer knows, rather than from palloc.
std::optional<std::string> parse_text_form(const TypeIoFunctions& type, std::string_view text) {
  if (!is_valid_text(text)) return std::nullopt;
  return try_call(type.in, std::string(text).c_str());
}

std::optional<std::string> parse_binary_form(const TypeIoFunctions& type, std::string_view bytes) {
  std::string copy(bytes);
  const StringInfoData message{.data = copy.data(), .len = static_cast<int>(copy.size())};
  return try_call(type.receive, &message);
}

void require_round_trips(const TypeIoFunctions& type, std::string_view stored) {
  const auto convert = [&](PGFunction function) {
    const Datum value = pg::make_bytea_datum(stored);
    return pg::call([&] { return DirectFunctionCall1(function, value); });
  };
  require(parse_text_form(type, DatumGetCString(convert(type.out))) == stored,
          "the text reads back");
  require(parse_binary_form(type, pg::get_bytes(convert(type.send))) == stored,
          "the bytes read back");
}

}  // namespace pga::fuzz

// The C library's function of this name would call the program's main().
// NOLINTBEGIN(bugprone-reserved-identifier, concurrency-mt-unsafe, readability-identifier-naming)
extern "C" int __libc_start_main(void* /*main*/, int count, char** arguments) {
  unsetenv("LD_PRELOAD");  // Not for the symbolizer.
  MemoryContextInit();
  MemoryContextSwitchTo(
      AllocSetContextCreateInternal(TopMemoryContext, "one input", ALLOCSET_DEFAULT_SIZES));
  SetDatabaseEncoding(PG_UTF8);
  exit(LLVMFuzzerRunDriver(&count, &arguments, pga::fuzz::test_in_reset_context));
}
// NOLINTEND(bugprone-reserved-identifier, concurrency-mt-unsafe, readability-identifier-naming)
