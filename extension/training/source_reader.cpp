#include "extension/training/source_reader.h"

#include <algorithm>
#include <cmath>

#include "common/text.h"
#include "extension/catalog/table_columns.h"
#include "extension/functions/words.h"
#include "extension/labelvec/labelvec.h"
#include "extension/pg/datum.h"
#include "extension/pg/session_state.h"
#include "labels/words.h"

extern "C" {
#include <catalog/pg_type.h>
#include <executor/spi.h>
}

namespace pga::pg {
namespace {

constexpr int kRowsPerFetch = 32;
// The columns of the query.
enum Field { kImage = 1, kLabels, kGroup, kKey, kWords, kCount };

// An empty array means that no label applies. An array whose elements are all NULL or blank, as
// from an outer join or an empty spreadsheet cell, leaves the row unlabelled.
void read_array_labels(Datum value, TrainingRow& row) {
  const std::vector<std::optional<Datum>> elements = get_array_elements(value);
  for (const std::optional<Datum>& element : elements) {
    if (!element) continue;
    const std::string text = get_utf8_text(*element);
    const std::string_view label = labels::trim_whitespace(text);
    if (label.empty()) continue;
    labels::check_label(label);
    row.labels.emplace_back(label);
  }
  row.is_labelled = elements.empty() || !row.labels.empty();
}

void read_labelvec_labels(Datum value, TrainingRow& row) {
  for (labels::ScoredLabel& entry : decode_labelvec(value)) {
    (entry.score > 0 ? row.labels : row.rejected).push_back(std::move(entry.label));
  }
  row.is_labelled = true;
}

std::vector<std::string> read_words(Datum value, bool is_free_text) {
  std::vector<std::string> texts = get_text_elements(value, is_free_text ? TEXTOID : TEXTARRAYOID);
  labels::check_words_size(texts);
  return is_free_text ? labels::split_words(texts.front()) : texts;
}

double read_click_count(Datum value) {
  const double count = DatumGetFloat8(value);
  constexpr double kMaxCount = 1e9;  // The largest that an IPC message accepts.
  if (std::isfinite(count) && count >= 0) return std::min(count, kMaxCount);
  throw Error(sqlstate::kDataException,
              format_text("count must be finite and non-negative, not {}", count));
}

std::string make_cast_sql(const Column* column, const std::string& type) {
  return (column != nullptr ? column->quoted_name : "NULL") + "::pg_catalog." + type;
}

std::string make_labels_sql(const Column* column) {
  if (column == nullptr || column->kind == ColumnKind::kStringArray) {
    return make_cast_sql(column, "text[]");
  }
  if (column->kind == ColumnKind::kLabelvec) return column->quoted_name;
  return "ARRAY[" + make_cast_sql(column, "text") + "]";
}

// The sort handles only TOAST pointers, not the images.
std::string make_sample_sql(const std::string& query, const Column& image, const Column* labels,
                            const std::string& key, const SourceReader::Options& options) {
  const auto make_subquery = [&](const std::string& condition) {
    return "(" + query + " WHERE " + image.quoted_name + " IS NOT NULL" + condition +
           " ORDER BY pg_catalog.hashtextextended(" + key + " COLLATE pg_catalog.\"C\", " +
           std::to_string(options.sample_seed) + ") LIMIT " + std::to_string(options.sample_size) +
           ")";
  };
  if (labels == nullptr) return make_subquery("");
  const std::string labels_condition = " AND " + labels->quoted_name + " IS ";
  return make_subquery(labels_condition + "NULL") + " UNION ALL " +
         make_subquery(labels_condition + "NOT NULL");
}

std::optional<Datum> get_field(const SPITupleTable* rows, uint64 row, int number) {
  bool is_null = false;
  const Datum value = SPI_getbinval(rows->vals[row], rows->tupdesc, number, &is_null);
  return is_null ? std::optional<Datum>() : value;
}

}  // namespace

// The query schema-qualifies every name. It runs with the caller's search path, on which the
// functions in the caller's views and policies may rely.
SourceReader::SourceReader(Oid relation, const Options& options)
    : relation_(relation), filter_(options.filter), is_click_log_(options.is_click_log) {
  const TableColumns columns(relation);
  const Column* group = options.group_column ? &columns.get_column(*options.group_column) : nullptr;
  const Column* words =
      options.words_column ? &columns.get_words_column(options.words_column) : nullptr;
  const Column* named_key = options.key_column ? &columns.get_column(*options.key_column) : nullptr;
  const Column* count =
      is_click_log_ ? columns.find_count_column(options.count_column, {group, named_key}) : nullptr;
  const std::vector<const Column*> key =
      named_key != nullptr ? std::vector{named_key} : columns.get_key_columns();
  const Column& image = columns.get_image_column(options.image_column);
  relation_name_ = columns.get_relation_name();
  const Column* labels = nullptr;
  if (filter_ == RowFilter::kSample) {
    labels = columns.find_labels_column(options.labels_column, {named_key});
  } else if (filter_ != RowFilter::kAllWithoutLabelsColumn) {
    labels = &columns.get_labels_column(options.labels_column, {group, words, named_key});
  }
  if (labels != nullptr) {
    labels_column_ = labels->name;
    labels_are_labelvec_ = labels->kind == ColumnKind::kLabelvec;
  }
  if (words == nullptr && options.needs_words) {
    words = &columns.get_words_column({}, {group, labels, named_key});
  }
  if (words != nullptr) {
    words_column_ = words->name;
    words_are_free_text_ = words->kind == ColumnKind::kString;
  }
  key_name_ = join_text(key, ", ", [](const Column* column) { return column->name; });
  const std::string key_list =
      join_text(key, ", ", [](const Column* column) { return column->quoted_name; });
  const std::string key_sql = "(" + (key.empty() ? "NULL" : key_list) + ")::pg_catalog.text";
  query_ = "SELECT " + image.quoted_name + ", " + make_labels_sql(labels) + ", " +
           make_cast_sql(group, "text") + ", " + key_sql + ", " +
           make_cast_sql(words, words_are_free_text_ ? "text" : "text[]") + ", " +
           make_cast_sql(count, "float8") + " FROM " + relation_name_;
  if (filter_ == RowFilter::kLabelled) query_ += " WHERE " + labels->quoted_name + " IS NOT NULL";
  if (options.sample_size > 0) query_ = make_sample_sql(query_, image, labels, key_sql, options);
}

int64_t SourceReader::count_rows() const {
  const char* query =
      to_server_encoding("SELECT pg_catalog.count(*) FROM (" + query_ + ") AS selected");
  return call([&] {
    SPI_connect();
    SPI_execute(query, true, 0);
    const int64 count = DatumGetInt64(get_field(SPI_tuptable, 0, 1).value_or(0));
    SPI_finish();
    return count;
  });
}

std::optional<SourceRow> SourceReader::parse_row(const SPITupleTable* tuples, uint64 index,
                                                 int64_t row_number) const {
  const auto image = get_field(tuples, index, kImage);
  if (!image) return std::nullopt;
  SourceRow row{.name = "row " + std::to_string(row_number),
                .image = *image,
                .training_row = {.is_labelled = false}};
  TrainingRow& training_row = row.training_row;
  if (const auto key = get_field(tuples, index, kKey)) {
    training_row.key = get_utf8_text(*key);
    row.name = key_name_ + " = " + training_row.key;
  }
  try {
    if (const auto labels_value = get_field(tuples, index, kLabels)) {
      (labels_are_labelvec_ ? read_labelvec_labels : read_array_labels)(*labels_value,
                                                                        training_row);
    }
    if (!training_row.is_labelled && filter_ == RowFilter::kLabelled) return std::nullopt;
    // The prefix distinguishes an empty string from NULL, which means no group.
    if (const auto group = get_field(tuples, index, kGroup)) {
      training_row.group = "=" + get_utf8_text(*group);
    }
    if (const auto words = get_field(tuples, index, kWords)) {
      training_row.words = read_words(*words, words_are_free_text_);
    }
    if (const auto count = get_field(tuples, index, kCount)) {
      training_row.count = read_click_count(*count);
    }
    return row;
  } catch (const Error& error) {
    throw Error(error.sqlstate(), error.what(), error.hint(),
                "In " + relation_name_ + ", " + row.name + ".");
  }
}

void SourceReader::read_rows(const std::function<void(SourceRow)>& consume) const {
  const char* query = to_server_encoding(query_);
  Portal cursor = call([&] {
    SPI_connect();
    return SPI_cursor_open_with_args(nullptr, query, 0, nullptr, nullptr, nullptr, true,
                                     CURSOR_OPT_NO_SCROLL);
  });
  int64_t row_number = 0;
  for (uint64 count = kRowsPerFetch; count == kRowsPerFetch;) {
    call([&] { SPI_cursor_fetch(cursor, true, kRowsPerFetch); });
    SPITupleTable* tuples = SPI_tuptable;
    count = SPI_processed;
    for (uint64 i = 0; i < count; ++i) {
      run_with_scratch_memory([&] {
        if (auto row = parse_row(tuples, i, ++row_number)) consume(std::move(*row));
      });
    }
    SPI_freetuptable(tuples);
  }
  call([&] {
    SPI_cursor_close(cursor);
    SPI_finish();
  });
}

}  // namespace pga::pg
