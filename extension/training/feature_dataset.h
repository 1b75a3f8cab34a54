#pragma once

#include <deque>
#include <memory>
#include <span>
#include <unordered_map>

#include "ipc/image_stream.h"

#include "extension/training/source_reader.h"
#include "extension/training/spool.h"
#include "extension/training/task_progress.h"

namespace pga::pg {

// The features and labels of a source's rows. They are spooled to a temporary file, so the backbone
// runs once on each image however often a job reads the rows.
class FeatureDataset {
 public:
  // Extracts the features. Warns about unreadable images, and throws if no row remains.
  FeatureDataset(const SourceReader& source, const std::string& backbone, TaskProgress& progress);
  // An empty dataset, for a job whose rows are optional.
  explicit FeatureDataset(TaskProgress& progress) : progress_(progress) {}

  int64_t get_skipped_count() const { return skipped_count_; }

  // Runs a job such as ipc::TrainJob on the rows, and returns the frame of its ipc::JobResult.
  // `model_hash` identifies the model that the job may request. Call it only once.
  ipc::Frame run_job(const ipc::Message& job, const std::string& model_hash = {});

 private:
  // Each vector has one element for each row.
  struct Batch {
    std::vector<std::string> row_names;
    std::vector<TrainingRow> rows;
    std::vector<bool> is_duplicate;
  };

  void add_row(SourceRow row);
  bool register_digest(const std::string& digest);
  void submit_newest_batch();
  void collect_oldest_batch();
  void skip_row(const std::string& row_name, const std::string& cause);
  void report_skipped_rows(const SourceReader& source);

  std::unique_ptr<ipc::ImageStream> stream_;  // For the images that have no stored features.
  std::vector<std::string> unsent_images_;    // Of the newest batch.
  size_t unsent_bytes_ = 0;
  Oid relation_ = InvalidOid;
  TaskProgress& progress_;
  std::deque<Batch> batches_{1};  // The newest is being filled. The engine works on the others.
  // In a click log an image occurs in many rows, and only the first of them carries its features.
  bool deduplicates_images_ = false;
  // By the digest of each image so far: why it is unreadable, or an empty string.
  std::unordered_map<std::string, std::string> failure_by_digest_;
  Spool spool_;
  int64_t kept_count_ = 0;
  int64_t skipped_count_ = 0;
  std::string skipped_details_;  // One line for each of the first skipped rows.
};

// For the JobResult::omitted_labels of a job that ran with the option `min_examples`.
void warn_about_omitted_labels(std::span<const std::string> labels, int min_examples);

}  // namespace pga::pg
