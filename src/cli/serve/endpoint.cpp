#include "cli/serve/endpoint.h"

#include "cli/serve/served_table.h"
#include "common/text.h"

namespace pga::cli::serve {

std::optional<std::string> RequestContext::find_parameter(const std::string& name) const {
  const auto entry = parameters.find(name);
  if (entry == parameters.end()) return std::nullopt;
  // libpq would truncate the value at the NUL.
  if (entry->second.contains('\0')) {
    throw Error(sqlstate::kCharacterNotInRepertoire,
                "parameter " + quote_name(name) + " contains a NUL character");
  }
  return entry->second;
}

std::string RequestContext::get_parameter(const std::string& name) const {
  if (std::optional<std::string> value = find_parameter(name)) return std::move(*value);
  throw Error(sqlstate::kNullValueNotAllowed, "parameter " + quote_name(name) + " is missing");
}

pqxx::result RequestContext::query(std::string_view sql, const pqxx::params& values) const {
  return database.query(table.expand_sql(sql), values);
}

std::string RequestContext::query_json(std::string_view sql, const pqxx::params& values) const {
  return get_first_field(query(sql, values)).as<std::string>(kJsonNull);
}

pqxx::field_ref get_first_field(const pqxx::result& result) {
  if (!result.empty()) return result[0][0];
  throw Error(kNoDataFound, "the row does not exist",
              "It may have been deleted, or a row-level security policy may hide it.");
}

}  // namespace pga::cli::serve
