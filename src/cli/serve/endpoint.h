#pragma once

// The HTTP API of the web page. Each *_endpoints.cpp lists its endpoints, whose handlers run one or
// two queries and return the response body.

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/database.h"

namespace pga::cli::serve {

class AppState;
class ServedTable;

inline constexpr size_t kMaxUploadBytes = size_t{64} << 20;
// The SQLSTATE no_data_found, which maps to HTTP status 404.
inline constexpr std::string_view kNoDataFound = "P0002";
// The response body of an endpoint that has no result.
inline constexpr const char* kJsonNull = "null";

struct RequestContext {
  AppState& app;
  Database& database;
  const ServedTable& table;
  const std::multimap<std::string, std::string>& parameters;  // Of the query string.
  std::string_view body;

  std::optional<std::string> find_parameter(const std::string& name) const;
  // Throws if the parameter is missing.
  std::string get_parameter(const std::string& name) const;

  // `sql` may contain the placeholders of ServedTable::expand_sql().
  pqxx::result query(std::string_view sql, const pqxx::params& values = {}) const;
  // Returns the only field of the result, which must be JSON. Throws kNoDataFound if there is none.
  std::string query_json(std::string_view sql, const pqxx::params& values = {}) const;
};

struct Endpoint {
  // kRead is a GET, and the others are a POST. Only kUpload receives a body. Only kWrite continues
  // after the client has disconnected.
  enum Kind { kRead, kUpload, kWrite };

  Kind kind;
  std::string_view name;  // The path below api/.
  std::string (*handler)(const RequestContext&);
  const char* content_type = "application/json";
};

// Throws kNoDataFound if `result` has no rows.
pqxx::field_ref get_first_field(const pqxx::result& result);

std::vector<Endpoint> get_image_endpoints();
std::vector<Endpoint> get_labeling_endpoints();
std::vector<Endpoint> get_model_endpoints();
std::vector<Endpoint> get_search_endpoints();

}  // namespace pga::cli::serve
