// The I/O functions of annotate_catalog.role and annotate_catalog.relation. Both are stored as an
// OID, so they follow a rename and do not pass to a later object of the same name, and are dumped
// as a name. Unlike regrole and regclass, they read a missing name as InvalidOid, so a dump still
// restores without that role or table.

#include "extension/pg/guard.h"

extern "C" {
#include <catalog/namespace.h>
#include <miscadmin.h>
#include <utils/acl.h>
#include <utils/builtins.h>
#include <utils/lsyscache.h>
#include <utils/varlena.h>
}

SQL_FUNCTION(role_in) {
  PG_RETURN_OID(pga::pg::call([&] { return get_role_oid(PG_GETARG_CSTRING(0), true); }));
}

SQL_FUNCTION(role_out) {
  PG_RETURN_CSTRING(pga::pg::call([&] {
    char* name = GetUserNameFromId(PG_GETARG_OID(0), true);
    return name != nullptr ? name : pstrdup("");
  }));
}

SQL_FUNCTION(relation_in) {
  PG_RETURN_OID(pga::pg::call([&] {
    List* parts = NIL;
    if (!SplitIdentifierString(pstrdup(PG_GETARG_CSTRING(0)), '.', &parts) ||
        list_length(parts) != 2) {
      return InvalidOid;
    }
    const Oid schema = get_namespace_oid(static_cast<char*>(linitial(parts)), true);
    return get_relname_relid(static_cast<char*>(lsecond(parts)), schema);
  }));
}

SQL_FUNCTION(relation_out) {
  PG_RETURN_CSTRING(pga::pg::call([&] {
    const char* name = get_rel_name(PG_GETARG_OID(0));
    if (name == nullptr) return pstrdup("");
    return quote_qualified_identifier(get_namespace_name(get_rel_namespace(PG_GETARG_OID(0))),
                                      name);
  }));
}
