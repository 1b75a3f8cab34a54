#pragma once

// Parses the JSON values in a model file's metadata, which are untrusted.

#include <cstddef>
#include <nlohmann/json.hpp>
#include <string>

#include "common/text.h"
#include "model/model_file.h"

namespace pga::model {

struct JsonLimits {
  size_t max_bytes;
  int max_depth;
};

// Returns convert(the JSON value of the entry `key`). A JSON type error in `convert` is reported as
// an invalid file.
auto parse_json_metadata(const ModelFile& file, const std::string& key, JsonLimits limits,
                         const auto& convert) {
  using nlohmann::json;
  const std::string& text = file.get_metadata(key);
  if (text.size() > limits.max_bytes) {
    throw_invalid_model(format_text(R"(metadata "{}" is too long: {} bytes, expected at most {})",
                                    key, text.size(), limits.max_bytes));
  }
  const auto validate_event = [&](int depth, json::parse_event_t event, const json& value) {
    const bool opens_container =
        event == json::parse_event_t::object_start || event == json::parse_event_t::array_start;
    if (opens_container && depth >= limits.max_depth) {
      throw_invalid_model(format_text(R"(metadata "{}" is nested beyond the maximum depth of {})",
                                      key, limits.max_depth));
    }
    // PostgreSQL's text and jsonb types cannot hold a NUL.
    if (value.is_string() && value.get_ref<const std::string&>().contains('\0')) {
      throw_invalid_model(format_text(R"(metadata "{}" contains a NUL character)", key));
    }
    return true;
  };
  try {
    return convert(json::parse(text, validate_event));
  } catch (const json::exception&) {
    throw_invalid_model(format_text(R"(metadata "{}" is malformed)", key));
  }
}

}  // namespace pga::model
