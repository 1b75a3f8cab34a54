#include "extension/prefetch/subtransaction.h"

#include "extension/pg/guard.h"

extern "C" {
#include <access/xact.h>
#include <utils/resowner.h>
}

namespace pga::pg {
namespace {

// A cancel, a shutdown, a deadlock or a conflict with recovery.
bool applies_to_whole_query(const ErrorData& error) {
  const int category = ERRCODE_TO_CATEGORY(error.sqlerrcode);
  return category == ERRCODE_OPERATOR_INTERVENTION || category == ERRCODE_TRANSACTION_ROLLBACK;
}

}  // namespace

bool try_in_subtransaction(const std::function<void()>& work) {
  MemoryContext caller_memory = CurrentMemoryContext;
  ResourceOwner caller_owner = CurrentResourceOwner;
  const auto end_and_restore = [&](void (*end_subtransaction)()) {
    call([&] { end_subtransaction(); });
    MemoryContextSwitchTo(caller_memory);
    CurrentResourceOwner = caller_owner;
  };
  call([] { BeginInternalSubTransaction(nullptr); });
  MemoryContextSwitchTo(caller_memory);
  try {
    work();
  } catch (const ServerError& error) {
    end_and_restore(RollbackAndReleaseCurrentSubTransaction);
    if (applies_to_whole_query(*error.data)) throw;
    return false;
  } catch (const std::exception&) {
    end_and_restore(RollbackAndReleaseCurrentSubTransaction);
    return false;
  }
  end_and_restore(ReleaseCurrentSubTransaction);
  return true;
}

}  // namespace pga::pg
