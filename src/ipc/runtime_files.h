#pragma once

// The sockets, locks and status files through which a cluster's processes find each other.

namespace pga::ipc {

// Relative to the data directory, which is every process's working directory. That separates
// clusters and keeps socket paths short, and base backups exclude this directory's contents.
inline constexpr const char* kRuntimeDirectory = "pg_stat_tmp";
inline constexpr const char* kEngineSocket = "pg_stat_tmp/pg_annotate.engine";
inline constexpr const char* kJobSocket = "pg_stat_tmp/pg_annotate.jobs";
inline constexpr const char* kSupervisorLock = "pg_stat_tmp/pg_annotate.lock";
inline constexpr const char* kEngineStatusFile = "pg_stat_tmp/pg_annotate.status";
inline constexpr const char* kProgressPrefix = "pg_stat_tmp/pg_annotate.progress.";
// Each followed by a database's OID.
inline constexpr const char* kWorkerSocketPrefix = "pg_stat_tmp/pg_annotate.worker.";
inline constexpr const char* kWorkerLockPrefix = "pg_stat_tmp/pg_annotate.worker-lock.";
inline constexpr const char* kPendingWorkPrefix = "pg_stat_tmp/pg_annotate.work.";
// Followed by the OIDs of a database and a table.
inline constexpr const char* kQuarantinePrefix = "pg_stat_tmp/pg_annotate.quarantine.";
// Followed by a slot index.
inline constexpr const char* kHelperLockPrefix = "pg_stat_tmp/pg_annotate.helper-lock.";

// The descriptors that a ChildProcess inherits: its listening socket, and a pipe to which it writes
// one byte once it can report its own errors to clients.
inline constexpr int kListenerDescriptor = 3;
inline constexpr int kReadyPipeDescriptor = 4;
// The engine opens its status file at this descriptor before it enters the sandbox.
inline constexpr int kStatusFileDescriptor = 5;

}  // namespace pga::ipc
