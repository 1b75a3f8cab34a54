#include "cli/import/path_index.h"

#include <algorithm>

#include "cli/terminal.h"
#include "labels/label.h"

namespace pga::cli {
namespace {

namespace fs = std::filesystem;

std::string make_name_key(const fs::path& name) {
  return labels::make_match_key(escape_invalid_utf8(name.native()));
}

// Returns the key of each directory in `path`, innermost first.
std::vector<std::string> make_directory_keys(const fs::path& path) {
  std::vector<std::string> keys;
  for (const fs::path& name : path.parent_path().relative_path()) {
    if (name != "..") keys.push_back(make_name_key(name));
  }
  std::ranges::reverse(keys);
  return keys;
}

}  // namespace

PathIndex::PathIndex(const std::vector<fs::path>& paths, fs::path root_directory)
    : paths_(paths), root_directory_(std::move(root_directory)) {
  for (size_t i = 0; i < paths.size(); ++i) {
    indices_by_file_name_.emplace(make_name_key(paths[i].filename()), i);
    indices_by_file_name_.emplace(make_name_key(paths[i].stem()), i);
  }
}

std::vector<size_t> PathIndex::find_matches(const std::string& name,
                                            const fs::path& base_directory) const {
  std::string posix_name = name;
  std::ranges::replace(posix_name, '\\', '/');
  for (const fs::path& path :
       {root_directory_ / name, root_directory_ / posix_name, base_directory / posix_name}) {
    const auto exact = std::ranges::equal_range(paths_, path.lexically_normal());
    if (!exact.empty()) return {static_cast<size_t>(exact.begin() - paths_.begin())};
  }
  const fs::path requested = fs::path(posix_name).lexically_normal();
  const std::vector<std::string> requested_keys = make_directory_keys(requested);
  const auto root_depth = std::ranges::distance(root_directory_.relative_path());
  std::vector<size_t> matches;
  const auto [first, last] = indices_by_file_name_.equal_range(make_name_key(requested.filename()));
  for (const auto& [file_name, index] : std::ranges::subrange(first, last)) {
    const std::vector<std::string> keys = make_directory_keys(paths_[index]);
    const auto common_count = std::ranges::mismatch(keys, requested_keys).in1 - keys.begin();
    // Directories above the root may differ, but test/1.jpg does not match train/1.jpg.
    if (common_count == std::ssize(requested_keys) ||
        common_count > std::ssize(keys) - root_depth) {
      matches.push_back(index);
    }
  }
  std::ranges::sort(matches);
  return matches;
}

}  // namespace pga::cli
