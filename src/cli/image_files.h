#pragma once

// Finds and reads local image files.

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "cli/output.h"

namespace pga::cli {

bool has_image_extension(const std::filesystem::path& name);

// Returns the sorted paths of the image files in `directory` and its subdirectories, except hidden
// files and system directories. Prints a note about anything else that it skips.
std::vector<std::filesystem::path> find_image_files(const std::filesystem::path& directory,
                                                    bool follow_links, FileErrorLog& errors);

// Returns nullopt, and adds an entry to `errors`, if `file` is unreadable, too large or in no
// supported format.
std::optional<std::string> read_image_file(const std::filesystem::path& file, FileErrorLog& errors);

}  // namespace pga::cli
