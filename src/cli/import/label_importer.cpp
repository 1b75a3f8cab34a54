#include "cli/import/label_importer.h"

#include "cli/import/advisory_locks.h"
#include "cli/import/path_index.h"
#include "cli/terminal.h"
#include "common/text.h"
#include "common/unicode.h"

namespace pga::cli {
namespace {

namespace fs = std::filesystem;

// Merges the imported g.labels with the stored t.labels. In a || b, b takes precedence.
std::string make_merge_expression(MergePolicy policy, const std::string& schema) {
  if (policy == MergePolicy::kReplace) return "g.labels";
  if (policy == MergePolicy::kKeep) return "coalesce(t.labels, g.labels)";
  return format_text("(g.labels OPERATOR({}.||) t.labels)", schema);
}

}  // namespace

void LabelImporter::add_label(size_t image_index, const labels::ScoredLabel& label,
                              const std::string& location) {
  const std::string name(labels::trim_whitespace(label.label));
  if (!labels::is_valid_label(name) || label.score < 0 || label.score > 1) {
    throw_label_error(format_text("{} has an invalid label or score: {} with score {}", location,
                                  quote_excerpt(name), label.score),
                      format_text("A label is text of 1 to {} bytes, and a score is from 0 to 1.",
                                  labels::kMaxLabelBytes));
  }
  const labels::ScoredLabel& stored =
      labels_by_image_[image_index]
          .try_emplace(labels::make_match_key(name), name, label.score)
          .first->second;
  if (stored.score != label.score) {
    throw_label_error(
        format_text("{} contradicts an earlier score of label {}: {}, not {}", location,
                    quote_name(name), label.score, stored.score),
        "Either confirm or reject it for " + image_paths_[image_index].string() + ".");
  }
}

void LabelImporter::add_directory_labels() {
  for (size_t index = 0; index < image_paths_.size(); ++index) {
    const fs::path directory =
        image_paths_[index].lexically_relative(root_directory_).parent_path();
    for (const fs::path& name : directory) {
      add_label(index, {escape_invalid_utf8(name.native()), 1},
                "the directory " + quote_name(directory.native()));
    }
  }
  if (labels_by_image_.empty()) {
    throw_label_error(
        "no image is in a subdirectory of " + root_directory_.string(),
        "--folder-labels uses the names of subdirectories. Import the directory above them.");
  }
}

void LabelImporter::add_label_file(const fs::path& path, const SpreadsheetOptions& options,
                                   FileErrorLog& missing_files) {
  try {
    add_file_entries(path, options, missing_files);
  } catch (const Error& error) {
    throw Error(error.sqlstate(), path.string() + ": " + error.what(), error.hint());
  }
}

void LabelImporter::add_file_entries(const fs::path& path, const SpreadsheetOptions& options,
                                     FileErrorLog& missing_files) {
  const std::vector<LabelEntry> entries = read_label_file(path, options);
  if (entries.empty()) throw_label_error("it labels no image", "Check that it is the right file.");
  const PathIndex index(image_paths_, root_directory_);
  const fs::path base_directory = fs::canonical(fs::absolute(path).parent_path());
  std::map<std::string, std::string> unmatched_locations;  // By image name.
  bool has_match = false;
  for (const auto& [name, location, entry_labels] : entries) {
    const std::vector<size_t> matches = index.find_matches(name, base_directory);
    if (matches.size() > 1) {
      throw_label_error(
          format_text("{}: {} may be {} or {}", location, quote_name(name),
                      image_paths_[matches[0]].string(), image_paths_[matches[1]].string()),
          "Write its full path, relative to the imported directory.");
    }
    if (matches.empty()) {
      unmatched_locations.emplace(name, location);
      continue;
    }
    has_match = true;
    labels_by_image_.try_emplace(matches.front());
    for (const auto& label : entry_labels) add_label(matches.front(), label, location);
  }
  if (!has_match) {
    throw_label_error(format_text("none of its images, such as {}, is in {}",
                                  quote_name(entries.front().image_name), root_directory_.string()),
                      "Check the directory, or select the column of paths with --path-column.");
  }
  for (const auto& [name, location] : unmatched_locations) {
    missing_files.add(name, format_text("{} of {} labels it, but it is not in the directory",
                                        location, escape_invalid_utf8(path.native())));
  }
}

LabelImporter::Counts LabelImporter::write_labels(
    Database& database, const std::string& table, MergePolicy policy,
    const std::function<bool(const std::string&)>& is_stored) const {
  const std::string& schema = database.get_extension_schema();
  const std::string update = format_text(
      R"(WITH g AS (SELECT key AS path, value::{0}.labelvec AS labels FROM json_each($1)),
         written AS (UPDATE {1} AS t SET labels = {2} FROM g
                     WHERE t.path = g.path AND (t.labels OPERATOR({0}.=) {2}) IS NOT TRUE
                     RETURNING true)
         SELECT (SELECT count(*) FROM written), count(*)
         FROM {1} AS t JOIN g ON t.path = g.path
         WHERE {2} OPERATOR({0}.<>) ({2} OPERATOR({0}.||) g.labels))",
      schema, table, make_merge_expression(policy, schema));
  constexpr size_t kMaxBatchRows = 5000;
  Counts counts;
  for (auto next = labels_by_image_.begin(); next != labels_by_image_.end();) {
    auto batch = nlohmann::json::object();
    for (; next != labels_by_image_.end() && batch.size() < kMaxBatchRows; ++next) {
      const std::string path = escape_invalid_utf8(image_paths_[next->first].native());
      if (!is_stored(path)) continue;
      auto& vector = batch[path] = nlohmann::json::object();
      for (const auto& [key, label] : next->second) vector[label.label] = label.score;
    }
    database.run_transaction([&] {
      lock_table_import(database, table);  // Concurrent updates of the same rows could deadlock.
      const auto [updated_rows, conflicting_rows] =
          database.query(update, {batch.dump()}).one_row().as<int64_t, int64_t>();
      counts.updated_rows += updated_rows;
      counts.conflicting_rows += conflicting_rows;
    });
  }
  return counts;
}

}  // namespace pga::cli
