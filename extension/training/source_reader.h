#pragma once

#include <functional>
#include <optional>
#include <string>

#include "extension/pg/postgres_api.h"
#include "spec/training_row.h"

struct SPITupleTable;

namespace pga::pg {

struct SourceRow {
  std::string name;  // For messages: "id = 7", or "row 7".
  Datum image;
  TrainingRow training_row;  // Without features and digest.
};

// Reads the rows that have an image from the `source` argument of a training function, which is a
// table or view. The caller's privileges and row-level security apply.
class SourceReader {
 public:
  enum class RowFilter {
    kLabelled,
    kAll,
    kAllWithoutLabelsColumn,
    // Up to sample_size rows whose labels are NULL and as many others, chosen by the hashes of
    // their keys. The labels column is optional.
    kSample,
  };

  // A column that is not named is inferred by TableColumns. The group column is never inferred.
  struct Options {
    std::optional<std::string> image_column;
    std::optional<std::string> labels_column;
    std::optional<std::string> group_column;
    std::optional<std::string> words_column;
    bool needs_words = false;  // Whether words_column is inferred.
    std::optional<std::string> key_column;
    std::optional<std::string> count_column;
    bool is_click_log = false;  // Whether count_column is read.
    RowFilter filter = RowFilter::kLabelled;
    int sample_size = 0;  // For kSample and kAllWithoutLabelsColumn. 0: all rows.
    int64_t sample_seed = 0;
  };

  SourceReader(Oid relation, const Options& options);

  Oid get_relation() const { return relation_; }
  const std::string& get_relation_name() const { return relation_name_; }
  // These are empty if there is no such column.
  const std::string& get_labels_column() const { return labels_column_; }
  const std::string& get_words_column() const { return words_column_; }
  RowFilter get_filter() const { return filter_; }
  bool is_click_log() const { return is_click_log_; }
  bool has_key() const { return !key_name_.empty(); }

  // Returns an upper bound, without reading any image.
  int64_t count_rows() const;

  // When `consume` returns, the row's image and all that it has palloc'd are freed.
  void read_rows(const std::function<void(SourceRow)>& consume) const;

 private:
  // Returns nullopt if the row has no image or fails the filter. `row_number` counts from 1.
  std::optional<SourceRow> parse_row(const SPITupleTable* tuples, uint64 index,
                                     int64_t row_number) const;

  Oid relation_;
  RowFilter filter_;
  bool is_click_log_;
  std::string relation_name_;
  std::string labels_column_;
  std::string words_column_;
  bool labels_are_labelvec_ = false;
  bool words_are_free_text_ = false;
  std::string key_name_;
  std::string query_;
};

}  // namespace pga::pg
