#include <exception>
#include <new>

#include "extension/pg/guard.h"

extern "C" {
#include <mb/pg_wchar.h>
#include <miscadmin.h>
}

namespace pga::pg {
namespace {

// Represents any error for whose ErrorData no memory was left.
ErrorData* const kOutOfMemory = nullptr;

// Returns a palloc'd copy of the valid UTF-8 prefix of `text`. Neither throws nor raises an error.
char* copy_text(std::string_view text) noexcept {
  if (text.empty()) return nullptr;
  const int length = pg_encoding_verifymbstr(PG_UTF8, text.data(), static_cast<int>(text.size()));
  auto* copy = static_cast<char*>(palloc_extended(length + 1, MCXT_ALLOC_NO_OOM | MCXT_ALLOC_ZERO));
  if (copy != nullptr) text.copy(copy, length);
  return copy;
}

ErrorData* make_error_data(std::string_view state, std::string_view message,
                           std::string_view hint = {}, std::string_view detail = {}) noexcept {
  auto* error = static_cast<ErrorData*>(
      palloc_extended(sizeof(ErrorData), MCXT_ALLOC_NO_OOM | MCXT_ALLOC_ZERO));
  if (error == nullptr) return kOutOfMemory;
  error->sqlerrcode = MAKE_SQLSTATE(state[0], state[1], state[2], state[3], state[4]);
  error->message = copy_text(message);
  error->hint = copy_text(hint);
  error->detail = copy_text(detail);
  return error;
}

const char* convert_message(const char* utf8) {
  if (utf8 == nullptr || *utf8 == '\0') return nullptr;
  return pg_any_to_server(utf8, static_cast<int>(strlen(utf8)), PG_UTF8);
}

void emit_report(int level, int code, const char* message, const char* hint, const char* detail) {
  message = convert_message(message);
  hint = convert_message(hint);
  detail = convert_message(detail);
  ereport(level, errcode(code), errmsg("%s", message != nullptr ? message : "unknown error"),
          detail != nullptr ? errdetail("%s", detail) : 0,
          hint != nullptr ? errhint("%s", hint) : 0);
}

}  // namespace

void detail::call_catching_longjmp(void (*function)(void*), void* argument) {
  MemoryContext context = CurrentMemoryContext;
  sigjmp_buf* const outer_handler = PG_exception_stack;
  ErrorContextCallback* const outer_callbacks = error_context_stack;
  sigjmp_buf handler;
  if (sigsetjmp(handler, 0) != 0) {
    PG_exception_stack = outer_handler;
    error_context_stack = outer_callbacks;
    MemoryContextSwitchTo(context);
    ErrorData* error = CopyErrorData();
    FlushErrorState();
    throw ServerError{error};
  }
  // Unlike PG_TRY, this also restores the handler when `function` throws.
  PG_exception_stack = &handler;
  try {
    function(argument);
  } catch (...) {
    PG_exception_stack = outer_handler;
    throw;
  }
  PG_exception_stack = outer_handler;
}

ErrorData* detail::convert_current_exception() noexcept {
  try {
    throw;
  } catch (const ServerError& error) {
    return error.data;
  } catch (const Error& error) {
    return make_error_data(error.sqlstate(), error.what(), error.hint(), error.detail());
  } catch (const std::bad_alloc&) {
    return kOutOfMemory;
  } catch (const std::exception& error) {
    return make_error_data(sqlstate::kInternalError, error.what());
  } catch (...) {
    return make_error_data(sqlstate::kInternalError, "unknown exception in pg_annotate");
  }
}

void detail::raise_error(ErrorData* error) {
  if (error == kOutOfMemory) {
    ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
  }
  // Only errors from PostgreSQL have elevel set.
  if (error->elevel == ERROR) ReThrowError(error);
  emit_report(ERROR, error->sqlerrcode, error->message, error->hint, error->detail);
  pg_unreachable();
}

void check_for_interrupts() {
  if (INTERRUPTS_PENDING_CONDITION()) call([] { CHECK_FOR_INTERRUPTS(); });
}

void report(int level, const std::string& message, const std::string& hint,
            const std::string& detail) {
  const int code = level == WARNING ? ERRCODE_WARNING : ERRCODE_SUCCESSFUL_COMPLETION;
  call([&] { emit_report(level, code, message.c_str(), hint.c_str(), detail.c_str()); });
}

}  // namespace pga::pg
