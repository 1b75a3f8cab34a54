#pragma once

#include <filesystem>
#include <string>
#include <unordered_map>
#include <vector>

namespace pga::cli {

// Resolves the image names in a label file, which may have been written on another machine.
class PathIndex {
 public:
  // `paths` must be sorted, be below `root_directory`, and outlive the index.
  PathIndex(const std::vector<std::filesystem::path>& paths, std::filesystem::path root_directory);

  // Returns ascending indices into `paths`: the path that equals `name` relative to the root
  // directory or to `base_directory`, or else all paths that end with `name`, in any case and
  // Unicode normal form, with or without the extension.
  std::vector<size_t> find_matches(const std::string& name,
                                   const std::filesystem::path& base_directory) const;

 private:
  const std::vector<std::filesystem::path>& paths_;
  std::filesystem::path root_directory_;
  std::unordered_multimap<std::string, size_t> indices_by_file_name_;
};

}  // namespace pga::cli
