#include "extension/watch/local_database.h"

#include <algorithm>

#include "extension/pg/datum.h"
#include "extension/pg/image_datum.h"
#include "extension/watch/launcher.h"

extern "C" {
#include <access/xact.h>
#include <catalog/pg_database.h>
#include <catalog/pg_extension.h>
#include <catalog/pg_type.h>
#include <commands/extension.h>
#include <executor/spi.h>
#include <mb/pg_wchar.h>
#include <miscadmin.h>
#include <pgstat.h>
#include <postmaster/bgworker.h>
#include <postmaster/interrupt.h>
#include <storage/ipc.h>
#include <storage/lmgr.h>
#include <tcop/tcopprot.h>
#include <utils/builtins.h>
#include <utils/guc.h>
#include <utils/snapmgr.h>
}

namespace pga::pg {
namespace {

// The lock is held until the transaction ends. It guarantees that the functions that this superuser
// session calls are the extension's, and makes DROP EXTENSION wait for the batch, not deadlock.
void lock_extension() {
  const bool is_installed = call([] {
    const Oid extension = get_extension_oid("pg_annotate", true);
    if (!OidIsValid(extension)) return false;
    LockDatabaseObject(ExtensionRelationId, extension, 0, AccessShareLock);
    return get_extension_oid("pg_annotate", true) == extension;
  });
  if (!is_installed) throw ExtensionNotInstalled();
}

// In SQL_ASCII, keys and names can be any bytes, and must round-trip unchanged.
std::string to_worker_text(const char* text) {
  return GetDatabaseEncoding() == PG_SQL_ASCII ? text : to_utf8(text);
}

Datum from_worker_text(const std::string& text) {
  return GetDatabaseEncoding() == PG_SQL_ASCII ? make_bytea_datum(text) : make_text_datum(text);
}

void abort_transaction() {
  call([] {
    HOLD_INTERRUPTS();
    AbortOutOfAnyTransaction();
    RESUME_INTERRUPTS();
  });
}

// Copies an error's fields before the abort frees them.
Error convert_error(const ServerError& failure) {
  return {unpack_sql_state(failure.data->sqlerrcode), to_worker_text(failure.data->message)};
}

std::string read_cell(HeapTuple row, TupleDesc descriptor, int column) {
  bool is_null = false;
  const Datum value = SPI_getbinval(row, descriptor, column, &is_null);
  if (is_null) return {};
  const Oid type = SPI_gettypeid(descriptor, column);
  if (type == BYTEAOID) return std::string(get_stored_bytes(value));
  return to_worker_text(call([&] {
    return type == TEXTOID ? TextDatumGetCString(value) : SPI_getvalue(row, descriptor, column);
  }));
}

void connect_to_database(Oid database) {
  pqsignal(SIGHUP, SignalHandlerForConfigReload);
  pqsignal(SIGTERM, die);
  BackgroundWorkerUnblockSignals();
  BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, 0);
  // The database's owner controls its default settings, but this is a superuser session.
  constexpr const char* kSettings[][2] = {{"role", "none"},
                                          {"search_path", "pg_catalog, pg_temp"},
                                          {"default_transaction_isolation", "read committed"},
                                          {"default_transaction_read_only", "off"},
                                          {"transaction_timeout", "0"},
                                          {"lock_timeout", "0"},
                                          {"exit_on_error", "off"},
                                          {"array_nulls", "on"},
                                          {"transform_null_equals", "off"},
                                          {"plpgsql.extra_errors", "none"}};
  for (const auto& [name, value] : kSettings) {
    if (GetConfigOption(name, /*missing_ok=*/true, false) == nullptr) continue;
    SetConfigOption(name, value, PGC_SUSET, PGC_S_SESSION);
  }
}

}  // namespace

// DROP DATABASE, a rename and a copy lock the database, and then give other sessions five seconds
// to exit. The marker file starts another worker, which waits for that lock before it counts as a
// session.
void exit_if_database_is_locked() {
  const bool is_locked = call([] {
    LOCKTAG tag;
    SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, MyDatabaseId, 0);
    if (LockAcquire(&tag, RowExclusiveLock, false, true) == LOCKACQUIRE_NOT_AVAIL) return true;
    LockRelease(&tag, RowExclusiveLock, false);
    return false;
  });
  if (!is_locked) return;
  WorkerFiles(MyDatabaseId).create_marker();
  proc_exit(0);
}

void log_worker_message(const std::string& message) {
  const std::string text(get_bytes(from_worker_text(message)));
  call([&] { ereport(LOG, errmsg("%s", text.c_str())); });
}

LocalDatabase::LocalDatabase(Oid database) {
  call([&] { connect_to_database(database); });
}

void LocalDatabase::run_transaction(const std::function<void()>& body) {
  try {
    call([] {
      SetCurrentStatementStartTimestamp();
      StartTransactionCommand();
      SPI_connect();
      // The snapshot keeps the TOAST data of the claimed rows readable.
      PushActiveSnapshot(GetTransactionSnapshot());
    });
    exit_if_database_is_locked();
    lock_extension();
    body();
    call([] {
      SPI_finish();
      PopActiveSnapshot();
      CommitTransactionCommand();
      pgstat_report_stat(false);
    });
  } catch (const ServerError& failure) {
    const Error error = convert_error(failure);
    abort_transaction();
    throw Error(error);
  } catch (...) {
    abort_transaction();
    throw;
  }
}

worker::Rows LocalDatabase::execute_query(const std::string& sql,
                                          const std::vector<std::string>& parameters) {
  std::vector<Oid> types(parameters.size(), TEXTOID);
  std::vector<Datum> values(parameters.size());
  std::ranges::transform(parameters, values.begin(), from_worker_text);
  call([&] {
    SetCurrentStatementStartTimestamp();
    SPI_execute_with_args(sql.c_str(), static_cast<int>(values.size()), types.data(), values.data(),
                          nullptr, false, 0);
  });
  const SPITupleTable* table = SPI_tuptable;
  worker::Rows rows(SPI_processed);
  for (size_t row = 0; row < rows.size(); ++row) {
    for (int column = 1; column <= table->tupdesc->natts; ++column) {
      rows[row].push_back(read_cell(table->vals[row], table->tupdesc, column));
    }
  }
  return rows;
}

size_t LocalDatabase::get_bytea_size(const std::string& cell) {
  return get_image_size(PointerGetDatum(cell.data()));
}

void LocalDatabase::copy_bytea(const std::string& cell, std::span<char> buffer) {
  copy_image(PointerGetDatum(cell.data()), buffer);
}

}  // namespace pga::pg
