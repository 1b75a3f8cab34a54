#pragma once

// A fuzz target is a file COMPONENT/NAME.cpp that defines make_seeds() and check_input().

#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "common/error.h"

namespace pga::fuzz {

// Returns valid inputs for the initial corpus.
std::vector<std::string> make_seeds();

// An exception that escapes this function is a finding.
void check_input(std::string_view input);

// Aborts with a finding that names `property` unless `condition` is true.
void require(bool condition, std::string_view property);

// Returns nullopt if `parse` throws an Error.
template <typename Parse>
std::optional<std::invoke_result_t<Parse>> try_parse(const Parse& parse) {
  try {
    return parse();
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace pga::fuzz
