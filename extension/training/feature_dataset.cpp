#include "extension/training/feature_dataset.h"

#include <algorithm>

#include "common/text.h"
#include "extension/catalog/catalog_call.h"
#include "extension/engine/client.h"
#include "extension/labelvec/type_support.h"
#include "extension/pg/datum.h"
#include "extension/pg/image_datum.h"
#include "extension/pg/sha256.h"

namespace pga::pg {
namespace {

constexpr size_t kBatchRows = 32;
constexpr size_t kBatchBytes = 16 << 20;
constexpr size_t kMaxTrackedDigests = 500'000;
constexpr int kMaxListedSkippedRows = 20;
constexpr int kPercent = 100;

// Returns, for each digest, the features that a watch has stored, or empty features.
std::vector<ipc::Features> find_stored_features(Oid relation, const std::string& feature_key,
                                                std::span<const std::string> digests) {
  constexpr const char* kFunction = "features_by_digest";
  std::vector<ipc::Features> features(digests.size());
  if (!has_catalog_function(kFunction)) return features;
  const std::vector<OptionalDatum> stored = get_array_elements(call_catalog_non_null(
      kFunction,
      {ObjectIdGetDatum(relation), make_text_datum(feature_key), make_text_array_datum(digests)}));
  for (size_t i = 0; i < features.size(); ++i) {
    if (const auto& bytes = stored.at(i))
      features[i] = ipc::Features::from_bytes(get_bytes(*bytes));
  }
  return features;
}

// If the tokenizer is not installed, emits a notice and returns empty features for every label.
ipc::LabelEmbeddingReply embed_labels(const ipc::LabelEmbeddingRequest& request,
                                      TaskProgress& progress) {
  constexpr size_t kBatchLabels = 32;
  const std::vector<std::string_view> names(request.names.begin(), request.names.end());
  progress.begin_phase("reading names", std::ssize(names));
  ipc::LabelEmbeddingReply reply{std::vector<ipc::Features>(names.size())};
  try {
    for (size_t done = 0; done < names.size();) {
      const auto batch =
          std::span(names).subspan(done, std::min(kBatchLabels, names.size() - done));
      for (ipc::Outcome& outcome : make_engine_client().process_batch(
               ipc::EmbedLabel{request.backbone}, ipc::Priority::kBulk, batch)) {
        if (outcome) reply.features[done] = std::move(outcome->features);
        ++done;
      }
      progress.set_done(static_cast<int64_t>(done));
    }
  } catch (const Error& error) {
    if (error.sqlstate() != sqlstate::kUndefinedFile) throw;
    report(NOTICE, std::string("the labels' names are not used: ") + error.what(), error.hint());
  }
  return reply;
}

}  // namespace

FeatureDataset::FeatureDataset(const SourceReader& source, const std::string& backbone,
                               TaskProgress& progress)
    : relation_(source.get_relation()),
      progress_(progress),
      deduplicates_images_(source.is_click_log()) {
  stream_ = std::make_unique<ipc::ImageStream>(make_engine_client(), ipc::ExtractFeatures{backbone},
                                               ipc::Priority::kBulk);
  progress.begin_phase("reading images", source.count_rows());
  source.read_rows([&](SourceRow row) { add_row(std::move(row)); });
  submit_newest_batch();
  while (!batches_.empty()) collect_oldest_batch();
  stream_.reset();
  report_skipped_rows(source);
}

// Throws if no row was kept.
void FeatureDataset::report_skipped_rows(const SourceReader& source) {
  const std::string& relation_name = source.get_relation_name();
  const bool is_labelled_only = source.get_filter() == SourceReader::RowFilter::kLabelled;
  if (kept_count_ + skipped_count_ == 0) {
    if (!is_labelled_only) throw Error(sqlstate::kDataException, relation_name + " has no images");
    throw Error(sqlstate::kDataException, relation_name + " has no labelled images",
                "Fill its column " + quote_name(source.get_labels_column()) + " for some rows.");
  }
  if (skipped_count_ == 0) return;
  if (skipped_count_ > kMaxListedSkippedRows) {
    skipped_details_ += format_text("\nand {} more", skipped_count_ - kMaxListedSkippedRows);
  }
  if (kept_count_ == 0) {
    throw Error(sqlstate::kDataException,
                format_text("none of the {}images in {} can be read",
                            is_labelled_only ? "labelled " : "", relation_name),
                "Store the unmodified bytes of each image file in the image column.",
                skipped_details_);
  }
  report(WARNING,
         "skipped " + format_count(skipped_count_, "unreadable image") + " in " + relation_name,
         "To list them, select the rows where annotate_image(..., on_error => 'null') IS NULL.",
         skipped_details_);
}

void FeatureDataset::add_row(SourceRow row) {
  Batch& batch = batches_.back();
  try {
    unsent_bytes_ += unsent_images_.emplace_back(get_image_bytes(row.image)).size();
  } catch (const Error& error) {
    return skip_row(row.name, error.what());
  }
  batch.row_names.push_back(std::move(row.name));
  row.training_row.digest = compute_server_sha256(unsent_images_.back());
  batch.rows.push_back(std::move(row.training_row));
  if (batch.rows.size() < kBatchRows && unsent_bytes_ < kBatchBytes) return;
  submit_newest_batch();
  // The engine keeps one window of images in flight while the next batch is read.
  if ((batches_.size() - 1) * kBatchRows >= stream_->get_window_size()) collect_oldest_batch();
  batches_.emplace_back();
}

// Returns whether an earlier row has registered the same digest.
bool FeatureDataset::register_digest(const std::string& digest) {
  if (failure_by_digest_.contains(digest)) return true;
  if (deduplicates_images_ && failure_by_digest_.size() < kMaxTrackedDigests) {
    failure_by_digest_.try_emplace(digest);
  }
  return false;
}

void FeatureDataset::submit_newest_batch() {
  Batch& batch = batches_.back();
  std::vector<std::string> digests(batch.rows.size());
  std::ranges::transform(batch.rows, digests.begin(), &TrainingRow::digest);
  std::vector<ipc::Features> stored =
      find_stored_features(relation_, stream_->get_feature_key(), digests);
  for (size_t i = 0; i < batch.rows.size(); ++i) {
    TrainingRow& row = batch.rows[i];
    batch.is_duplicate.push_back(register_digest(row.digest));
    if (batch.is_duplicate[i]) continue;
    row.features = std::move(stored[i].values);
    if (row.features.empty()) stream_->push(unsent_images_[i]);
  }
  unsent_images_.clear();
  unsent_bytes_ = 0;
}

void FeatureDataset::collect_oldest_batch() {
  Batch& batch = batches_.front();
  ipc::RowBatch readable;
  for (size_t i = 0; i < batch.rows.size(); ++i) {
    TrainingRow& row = batch.rows[i];
    std::string failure;
    if (batch.is_duplicate[i]) {
      failure = failure_by_digest_.at(row.digest);
    } else if (row.features.empty()) {
      if (ipc::Outcome outcome = stream_->pop()) {
        row.features = std::move(outcome->features.values);
      } else {
        failure = std::move(outcome.error().message);
      }
      if (failure_by_digest_.contains(row.digest)) failure_by_digest_[row.digest] = failure;
    }
    if (!failure.empty()) {
      skip_row(batch.row_names[i], failure);
      continue;
    }
    readable.rows.push_back(std::move(row));
    ++kept_count_;
  }
  if (!readable.rows.empty()) spool_.append(ipc::serialize_frame(std::move(readable)));
  batches_.pop_front();
  progress_.set_done(kept_count_ + skipped_count_);
}

void FeatureDataset::skip_row(const std::string& row_name, const std::string& cause) {
  if (++skipped_count_ > kMaxListedSkippedRows) return;
  skipped_details_ += (skipped_count_ > 1 ? "\n" : "") + row_name + ": " + cause;
}

ipc::Frame FeatureDataset::run_job(const ipc::Message& job, const std::string& model_hash) {
  const std::string phase = std::holds_alternative<ipc::EvaluateJob>(job) ? "scoring" : "fitting";
  const ipc::JobCallbacks callbacks{
      .on_queued = [&] { progress_.begin_phase("waiting for its turn", kPercent); },
      .on_running = [&] { progress_.begin_phase(phase, kPercent); },
      .write_rows = [&](const auto& write) { spool_.replay(write); },
      .embed_labels = [&](const auto& request) { return embed_labels(request, progress_); },
      .on_progress =
          [&](double fraction) { progress_.set_done(static_cast<int64_t>(fraction * kPercent)); }};
  ipc::Frame reply = make_job_client(model_hash).run_job(job, callbacks);
  spool_.close();
  return reply;
}

void warn_about_omitted_labels(std::span<const std::string> labels, int min_examples) {
  if (labels.empty()) return;
  report(WARNING,
         "left out " + format_count(std::ssize(labels), "label") + " with fewer than " +
             format_count(min_examples, "example"),
         "Label more images, or lower the option min_examples.", quote_first_names(labels));
}

}  // namespace pga::pg
