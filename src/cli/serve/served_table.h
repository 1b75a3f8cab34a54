#pragma once

#include <map>
#include <string>
#include <string_view>

#include "cli/image_table.h"

namespace pga::cli::serve {

// An immutable snapshot of the served table's columns, privileges and model.
class ServedTable {
 public:
  // `default_model` applies unless the role can see the model of the table's watch. Throws if the
  // table has no key or no image column.
  ServedTable(Database& database, const std::string& table_name, const std::string& default_model);

  const ImageTable& get_definition() const { return definition_; }
  // The response of api/table: properties of the table, the role and the model.
  const Json& get_metadata() const { return metadata_; }
  // "imagenet", or name@version.
  std::string get_model() const { return metadata_.at("model"); }
  std::string get_backbone() const { return metadata_.at("backbone"); }
  // The name under which retraining stores its model.
  std::string get_training_model_name() const { return metadata_.at("trains"); }

  const Column& get_image_column() const { return image_column_; }
  // Throws if the table has none.
  const Column& get_tags_column() const;

  // Switches the table's watch to the current version of `model`, unless it already uses that.
  // Does nothing if the role does not own the table.
  void set_watch_model(Database& database, const std::string& model) const;

  // Replaces these placeholders in `sql`, in which the table's alias is t:
  //   {table}                the table and its alias
  //   {source}               the table as a regclass
  //   {image}, {tags}, {labels}, {path}   the column, or NULL if the table has none
  //   {merged_labels}        the tags, overridden by human labels
  //   {key_columns}          the key columns, unqualified
  //   {select_list}          the fields of a row on the page; `key` is as in annotate.failures
  //   {matches_key}          whether t has the key $1
  //   {matches_candidate}    whether t has the key candidate.key, as annotate.suggest() and
  //                          annotate.suspects() return it
  //   {matches_failure}      whether t has the key failure.key, from annotate.failures
  std::string expand_sql(std::string_view sql) const;

 private:
  ImageTable definition_;
  Column image_column_;
  Json metadata_;
  std::map<std::string, std::string, std::less<>> placeholders_;
};

}  // namespace pga::cli::serve
