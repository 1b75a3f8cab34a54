#pragma once

// Finds the image, labels, words, tags, count and key columns of a user's table or view.

#include <optional>
#include <string>
#include <vector>

#include "extension/pg/postgres_api.h"

namespace pga::pg {

enum class ColumnKind { kOther, kImage, kString, kEnum, kStringArray, kLabelvec, kNumber };

// All text is UTF-8.
struct Column {
  std::string name;
  std::string quoted_name;  // As an SQL identifier.
  std::string type_name;
  ColumnKind kind = ColumnKind::kOther;
  bool is_in_primary_key = false;
  bool is_in_unique_index = false;
  bool is_readable = false;  // By the current role.
  bool is_watched = false;   // A watch writes its tags there.
};

class TableColumns {
 public:
  using OptionalName = std::optional<std::string>;
  using Excluded = std::initializer_list<const Column*>;

  explicit TableColumns(Oid relation);

  // Schema-qualified and quoted.
  const std::string& get_relation_name() const { return relation_name_; }

  // Throws if the column does not exist.
  const Column& get_column(const std::string& name) const;
  // Whether `name` is a readable column of a type that can hold words.
  bool has_words_column(const std::string& name) const;

  // Each returns the column `name` or, without a name, the only column of a suitable type that is
  // not in `excluded`. Throws if the type is unsuitable, or if there are no or several candidates.
  const Column& get_image_column(const OptionalName& name) const;
  const Column& get_labels_column(const OptionalName& name, Excluded excluded) const;
  const Column& get_words_column(const OptionalName& name, Excluded excluded = {}) const;
  const Column& get_tags_column(const OptionalName& name) const;

  // Like those, but they return null if there is no candidate. A unique column, such as a path, is
  // no candidate for the labels, and a key is no candidate for the count.
  const Column* find_labels_column(const OptionalName& name, Excluded excluded) const;
  const Column* find_count_column(const OptionalName& name, Excluded excluded) const;

  // The columns that identify a row in messages: the primary key, or else a column named "id".
  // Empty if there are none, or if one of them is not readable.
  std::vector<const Column*> get_key_columns() const;

 private:
  using Kinds = std::initializer_list<ColumnKind>;

  std::vector<const Column*> filter_columns(Kinds kinds, Excluded excluded = {}) const;
  std::vector<const Column*> get_labels_candidates(Excluded excluded) const;
  const Column& get_column_of_kind(const std::string& name, Kinds kinds,
                                   const char* expected_types) const;
  const Column& get_only_candidate(const std::vector<const Column*>& candidates,
                                   const std::string& purpose, const char* expected_types) const;

  std::string relation_name_;
  std::vector<Column> columns_;
};

}  // namespace pga::pg
