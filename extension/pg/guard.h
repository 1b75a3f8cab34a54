#pragma once

// PostgreSQL raises errors with longjmp, which skips destructors, and a C++ exception must not
// unwind through PostgreSQL's frames. pg::call() converts a longjmp to an exception, and
// pg::guard() converts an exception to a longjmp.

#include <string>
#include <string_view>
#include <type_traits>

#include "common/error.h"
#include "extension/pg/postgres_api.h"

namespace pga::pg {

// A PostgreSQL error that propagates to the nearest guard(). Never swallow it: only a
// transaction's abort releases the resources of the failed call.
struct ServerError {
  ErrorData* data;
};

namespace detail {
void call_catching_longjmp(void (*function)(void*), void* argument);
ErrorData* convert_current_exception() noexcept;
[[noreturn]] void raise_error(ErrorData* error);
}  // namespace detail

// Runs PostgreSQL code that may raise an error. `function` must own nothing with a destructor.
template <typename Function>
auto call(Function function) {
  using Result = std::invoke_result_t<Function>;
  if constexpr (std::is_void_v<Result>) {
    detail::call_catching_longjmp([](void* f) { (*static_cast<Function*>(f))(); }, &function);
  } else {
    Result result{};
    call([&] { result = function(); });
    return result;
  }
}

// Runs C++ code on behalf of PostgreSQL. Every entry point and callback goes through it.
template <typename Function>
auto guard(Function function) {
  ErrorData* error = nullptr;
  try {
    return function();
  } catch (...) {
    error = detail::convert_current_exception();
  }
  detail::raise_error(error);
}

void check_for_interrupts();

// Emits a message at a `level` below ERROR, such as NOTICE or WARNING. The texts are UTF-8.
void report(int level, const std::string& message, const std::string& hint = {},
            const std::string& detail = {});

}  // namespace pga::pg

// Defines a guarded function that SQL can call; its body follows, and can use `fcinfo`.
#define SQL_FUNCTION(name)                                      \
  static Datum name##_body(FunctionCallInfo fcinfo);            \
  extern "C" {                                                  \
  PGDLLEXPORT Datum name(FunctionCallInfo);                     \
  PG_FUNCTION_INFO_V1(name);                                    \
  Datum name(FunctionCallInfo fcinfo) {                         \
    return pga::pg::guard([&] { return name##_body(fcinfo); }); \
  }                                                             \
  }                                                             \
  static Datum name##_body([[maybe_unused]] FunctionCallInfo fcinfo)
