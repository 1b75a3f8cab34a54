#pragma once

#include <map>
#include <string_view>

namespace pga::cli::serve {

// Returns the contents of the files in assets/, by file name. cmake/embed.cmake generates the
// definition.
const std::map<std::string_view, std::string_view>& get_assets();

}  // namespace pga::cli::serve
