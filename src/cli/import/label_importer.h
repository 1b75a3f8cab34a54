#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "cli/import/label_file.h"
#include "cli/output.h"

namespace pga::cli {

// What happens to a row that already has labels: the values of --existing.
enum class MergePolicy { kKeep, kAdd, kReplace };

// Collects labels from directory names and label files, and merges them into a table.
class LabelImporter {
 public:
  struct Counts {
    int64_t updated_rows = 0;
    int64_t conflicting_rows = 0;  // Rows that kept their labels, and so lack an imported one.
  };

  // `image_paths` must be sorted, be below `root_directory`, and outlive this object.
  LabelImporter(const std::vector<std::filesystem::path>& image_paths,
                std::filesystem::path root_directory)
      : image_paths_(image_paths), root_directory_(std::move(root_directory)) {}

  // Labels each image with the names of the directories between the root directory and the image.
  void add_directory_labels();

  // Names that match no image are added to `missing_files`. Throws if a name matches several
  // images, or if no name matches any.
  void add_label_file(const std::filesystem::path& path, const SpreadsheetOptions& options,
                      FileErrorLog& missing_files);

  // Updates the column `labels` of the rows whose paths `is_stored` accepts.
  Counts write_labels(Database& database, const std::string& table, MergePolicy policy,
                      const std::function<bool(const std::string&)>& is_stored) const;

 private:
  void add_file_entries(const std::filesystem::path& path, const SpreadsheetOptions& options,
                        FileErrorLog& missing_files);
  void add_label(size_t image_index, const labels::ScoredLabel& label, const std::string& location);

  const std::vector<std::filesystem::path>& image_paths_;
  std::filesystem::path root_directory_;
  // By index in image_paths_, then by match key.
  std::map<size_t, std::map<std::string, labels::ScoredLabel>> labels_by_image_;
};

}  // namespace pga::cli
