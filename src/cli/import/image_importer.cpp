#include "cli/import/image_importer.h"

#include "cli/terminal.h"

namespace pga::cli {

ImageImporter::ImageImporter(Database& database, std::string table, FileErrorLog& file_errors)
    : database_(database), table_(std::move(table)), file_errors_(file_errors) {
  for (const auto& row : database.query("SELECT path FROM " + table_)) {
    stored_paths_.insert(escape_invalid_utf8(row[0].view()));
  }
}

void ImageImporter::add(std::string path, std::string image) {
  using namespace std::chrono_literals;
  constexpr size_t kMinBatchBytes = 4 << 20;
  constexpr size_t kMaxBatchBytes = 64 << 20;
  constexpr auto kMaxBatchAge = 1s;
  const auto now = std::chrono::steady_clock::now();
  if (batch_.empty()) batch_start_time_ = now;
  batch_bytes_ += image.size();
  batch_.push_back({std::move(path), std::move(image)});
  // Batches grow while the writer is busy, which amortizes a slow commit over more rows.
  if (pending_write_.valid() && pending_write_.wait_for(0s) == std::future_status::ready) {
    finish_write();
  }
  if (batch_bytes_ >= (pending_write_.valid() ? kMaxBatchBytes : kMinBatchBytes) ||
      now - batch_start_time_ >= kMaxBatchAge) {
    start_write();
  }
}

void ImageImporter::flush() {
  if (!batch_.empty()) start_write();
  finish_write();
}

void ImageImporter::start_write() {
  finish_write();
  pending_write_ = std::async(std::launch::async, [this, rows = std::move(batch_)]() mutable {
    write_batch(database_, table_, rows);
    return std::move(rows);
  });
  batch_.clear();
  batch_bytes_ = 0;
}

void ImageImporter::finish_write() {
  if (!pending_write_.valid()) return;
  for (ImageRow& row : pending_write_.get()) {
    if (row.status == ImageRow::kRejected) {
      file_errors_.add(row.path, row.error);
      continue;
    }
    ++(row.status == ImageRow::kInserted ? inserted_count_ : duplicate_count_);
    stored_paths_.insert(std::move(row.path));
  }
}

}  // namespace pga::cli
