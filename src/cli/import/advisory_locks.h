#pragma once

// Advisory locks that serialize concurrent imports. Each is held until the transaction ends, since
// a session lock would stay with a connection pooler's server connection.

#include <string>

#include "cli/database.h"

namespace pga::cli {

inline void lock_extension_creation(Database& database) {
  database.query("SELECT pg_advisory_xact_lock(hashtext('pg_annotate create extension'), 0)");
}

// The lock key omits the schema, so that `photos` and `public.photos` share it.
inline void lock_table_creation(Database& database, const std::string& table) {
  database.query(R"(SELECT pg_advisory_xact_lock(hashtext('pg_annotate create table'),
                                                 hashtext(parts[cardinality(parts)]::name))
                    FROM parse_ident($1) AS parts)",
                 {table});
  // A backend refreshes its catalog caches when it first locks a relation, not at an advisory lock.
  // Without this, to_regclass() could miss a table that was created during the wait.
  database.query("SELECT FROM pg_catalog.pg_class LIMIT 0");
}

inline void lock_table_import(Database& database, const std::string& table) {
  database.query(
      "SELECT pg_advisory_xact_lock(hashtext('pg_annotate import'), $1::regclass::oid::int)",
      {table});
}

}  // namespace pga::cli
