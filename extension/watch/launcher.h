#pragma once

// Starts the worker of a database that has work. An idle worker exits, so that it holds no worker
// slot and does not block DROP DATABASE. A marker file records that a database needs a worker, even
// if its worker was terminated or found no free slot.

#include <string>

#include "common/file_descriptor.h"
#include "extension/pg/postgres_api.h"

namespace pga::pg {

// The paths of one database's runtime files.
struct WorkerFiles {
  explicit WorkerFiles(Oid database);
  void create_marker() const;

  std::string socket;
  std::string lock;
  std::string marker;
};

void wake_worker(Oid database) noexcept;
void wake_worker_at_commit();

// All databases share the pg_annotate.max_helper_workers slots, as they share the engine.
void request_helper(Oid database);
// The slot is held while the descriptor is open. It is not open if no slot is free.
FileDescriptor acquire_helper_slot();

// Called periodically by the supervisor. The first call outside recovery also wakes the worker of
// every database.
void launch_pending_workers();

}  // namespace pga::pg
