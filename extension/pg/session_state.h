#pragma once

// Temporary changes to the state of the backend: role, settings, snapshot and memory context. None
// of them is undone by a destructor. After an error, the transaction's abort restores the state.

#include "extension/pg/guard.h"

extern "C" {
#include <miscadmin.h>
#include <utils/guc.h>
#include <utils/memutils.h>
#include <utils/snapmgr.h>
}

namespace pga::pg {

// ---- For use inside call(): these and their `body` may raise a PostgreSQL error.

// `security_flags` are SECURITY_ flags, which are added to the current ones.
template <typename Body>
void run_as_role(Oid role, int security_flags, const Body& body) {
  Oid previous_role = InvalidOid;
  int previous_flags = 0;
  GetUserIdAndSecContext(&previous_role, &previous_flags);
  SetUserIdAndSecContext(role, previous_flags | SECURITY_LOCAL_USERID_CHANGE | security_flags);
  body();
  SetUserIdAndSecContext(previous_role, previous_flags);
}

// Runs `body`, and then undoes its calls of set_scoped_config().
template <typename Body>
void run_in_config_scope(const Body& body) {
  const int nest_level = NewGUCNestLevel();
  body();
  AtEOXact_GUC(true, nest_level);
}

// Lasts until the end of the current GUC nest level. A null `value` means the session's default.
inline void set_scoped_config(const char* name, const char* value,
                              GucContext context = PGC_USERSET) {
  set_config_option(name, value, context, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
}

// ---- For use outside call(): these and their `body` may throw.

// Runs `body` with a fresh snapshot, whatever the transaction's isolation level is.
template <typename Body>
void run_with_latest_snapshot(const Body& body) {
  call([] { PushActiveSnapshot(GetLatestSnapshot()); });
  body();
  call([] { PopActiveSnapshot(); });
}

// Runs `body` in a new memory context, and then deletes that. If `body` throws, the context is left
// to the transaction's abort, since it may hold the error's data.
template <typename Body>
void run_with_scratch_memory(const Body& body) {
  MemoryContext scratch = call([] {
    return AllocSetContextCreateInternal(CurrentMemoryContext, "scratch", ALLOCSET_DEFAULT_SIZES);
  });
  MemoryContext previous = MemoryContextSwitchTo(scratch);
  body();
  MemoryContextSwitchTo(previous);
  MemoryContextDelete(scratch);
}

}  // namespace pga::pg
