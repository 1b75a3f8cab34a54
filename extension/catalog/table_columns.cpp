#include "extension/catalog/table_columns.h"

#include <algorithm>
#include <ranges>

#include "common/text.h"
#include "extension/catalog/catalog_call.h"
#include "extension/pg/datum.h"

extern "C" {
#include <access/relation.h>
#include <access/sysattr.h>
#include <catalog/pg_type.h>
#include <miscadmin.h>
#include <utils/acl.h>
#include <utils/builtins.h>
#include <utils/lsyscache.h>
#include <utils/rel.h>
#include <utils/relcache.h>

Datum labelvec_in(FunctionCallInfo fcinfo);
}

namespace pga::pg {
namespace {

constexpr const char* kImageTypes = "bytea";
constexpr const char* kLabelTypes = "text[], labelvec or text";
constexpr const char* kWordTypes = "text[] or text";

// Identifies the type by its input function, since the user chooses its schema.
bool is_labelvec(Oid type) {
  Oid input = InvalidOid;
  Oid parameter = InvalidOid;
  getTypeInputInfo(type, &input, &parameter);
  FmgrInfo function;
  fmgr_info(input, &function);
  return function.fn_addr == labelvec_in;
}

ColumnKind classify_type(Oid type) {
  type = getBaseType(type);
  if (type == BYTEAOID) return ColumnKind::kImage;
  const Oid element = get_element_type(type);
  if (OidIsValid(element)) {
    return classify_type(element) == ColumnKind::kString ? ColumnKind::kStringArray
                                                         : ColumnKind::kOther;
  }
  char category = 0;
  bool preferred = false;
  get_type_category_preferred(type, &category, &preferred);
  if (category == TYPCATEGORY_STRING) return ColumnKind::kString;
  if (category == TYPCATEGORY_ENUM) return ColumnKind::kEnum;
  if (category == TYPCATEGORY_NUMERIC) return ColumnKind::kNumber;
  return is_labelvec(type) ? ColumnKind::kLabelvec : ColumnKind::kOther;
}

bool can_read_column(Oid relation, AttrNumber column) {
  return pg_class_aclcheck(relation, GetUserId(), ACL_SELECT) == ACLCHECK_OK ||
         pg_attribute_aclcheck(relation, column, GetUserId(), ACL_SELECT) == ACLCHECK_OK;
}

bool is_watched(Oid relation, const char* column) {
  return DatumGetBool(
      call_catalog_non_null("is_watched", {ObjectIdGetDatum(relation), make_bytea_datum(column)}));
}

// `columns` is a range of Column or of pointers to it.
std::string quote_column_names(const auto& columns) {
  return quote_names(columns | std::views::transform(&Column::name));
}

}  // namespace

TableColumns::TableColumns(Oid relation) {
  // The lock is held until the transaction ends, so the name keeps referring to this relation.
  Relation table = call([&] { return try_relation_open(relation, AccessShareLock); });
  if (table == nullptr) {
    throw Error(sqlstate::kUndefinedTable,
                "relation with OID " + std::to_string(relation) + " does not exist");
  }
  relation_name_ = to_utf8(call([&] {
    return quote_qualified_identifier(get_namespace_name(RelationGetNamespace(table)),
                                      RelationGetRelationName(table));
  }));
  const Bitmapset* primary_key =
      call([&] { return RelationGetIndexAttrBitmap(table, INDEX_ATTR_BITMAP_PRIMARY_KEY); });
  const Bitmapset* unique_keys =
      call([&] { return RelationGetIndexAttrBitmap(table, INDEX_ATTR_BITMAP_KEY); });
  for (int i = 0; i < RelationGetNumberOfAttributes(table); ++i) {
    const FormData_pg_attribute* attribute = TupleDescAttr(RelationGetDescr(table), i);
    if (attribute->attisdropped) continue;
    const char* name = NameStr(attribute->attname);
    const int bit = attribute->attnum - FirstLowInvalidHeapAttributeNumber;
    columns_.push_back(
        {.name = to_utf8(name),
         .quoted_name = to_utf8(call([&] { return quote_identifier(name); })),
         .type_name = to_utf8(call([&] { return format_type_be(attribute->atttypid); })),
         .kind = call([&] { return classify_type(attribute->atttypid); }),
         .is_in_primary_key = bms_is_member(bit, primary_key),
         .is_in_unique_index = bms_is_member(bit, unique_keys),
         .is_readable = call([&] { return can_read_column(relation, attribute->attnum); }),
         .is_watched = is_watched(relation, name)});
  }
  call([&] { relation_close(table, NoLock); });
}

const Column& TableColumns::get_column(const std::string& name) const {
  const auto found = std::ranges::find(columns_, name, &Column::name);
  if (found != columns_.end()) return *found;
  throw Error(sqlstate::kUndefinedColumn,
              "column " + quote_name(name) + " of " + relation_name_ + " does not exist",
              "Its columns are " + quote_column_names(columns_) + ".");
}

const Column& TableColumns::get_image_column(const OptionalName& name) const {
  if (name) return get_column_of_kind(*name, {ColumnKind::kImage}, kImageTypes);
  return get_only_candidate(filter_columns({ColumnKind::kImage}), "image", kImageTypes);
}

const Column& TableColumns::get_labels_column(const OptionalName& name, Excluded excluded) const {
  using enum ColumnKind;
  if (name)
    return get_column_of_kind(*name, {kStringArray, kLabelvec, kString, kEnum}, kLabelTypes);
  return get_only_candidate(get_labels_candidates(excluded), "labels", kLabelTypes);
}

const Column* TableColumns::find_labels_column(const OptionalName& name, Excluded excluded) const {
  if (name) return &get_labels_column(name, excluded);
  auto candidates = get_labels_candidates(excluded);
  std::erase_if(candidates, [](const Column* column) { return column->is_in_unique_index; });
  return candidates.empty() ? nullptr : &get_only_candidate(candidates, "labels", kLabelTypes);
}

const Column& TableColumns::get_tags_column(const OptionalName& name) const {
  if (name) return get_column_of_kind(*name, {ColumnKind::kLabelvec}, "labelvec");
  return get_only_candidate(filter_columns({ColumnKind::kLabelvec}), "tags", "labelvec");
}

bool TableColumns::has_words_column(const std::string& name) const {
  return std::ranges::any_of(
      filter_columns({ColumnKind::kStringArray, ColumnKind::kString}),
      [&](const Column* column) { return column->name == name && column->is_readable; });
}

const Column& TableColumns::get_words_column(const OptionalName& name, Excluded excluded) const {
  using enum ColumnKind;
  if (name) return get_column_of_kind(*name, {kStringArray, kString}, kWordTypes);
  const auto arrays = filter_columns({kStringArray}, excluded);
  return get_only_candidate(arrays.empty() ? filter_columns({kString}, excluded) : arrays, "words",
                            kWordTypes);
}

const Column* TableColumns::find_count_column(const OptionalName& name, Excluded excluded) const {
  if (name) return &get_column_of_kind(*name, {ColumnKind::kNumber}, "a number");
  auto candidates = filter_columns({ColumnKind::kNumber}, excluded);
  std::erase_if(candidates, [](const Column* column) {
    return column->is_in_primary_key || column->name == "id";
  });
  if (candidates.size() < 2) return candidates.empty() ? nullptr : candidates.front();
  throw Error(
      sqlstate::kAmbiguousColumn,
      relation_name_ + " has several possible count columns: " + quote_column_names(candidates),
      "Name one with the option count_column.");
}

std::vector<const Column*> TableColumns::get_key_columns() const {
  const bool has_primary_key = std::ranges::any_of(columns_, &Column::is_in_primary_key);
  std::vector<const Column*> key;
  for (const Column& column : columns_) {
    if (has_primary_key ? !column.is_in_primary_key : column.name != "id") continue;
    if (!column.is_readable) return {};
    key.push_back(&column);
  }
  return key;
}

std::vector<const Column*> TableColumns::filter_columns(Kinds kinds, Excluded excluded) const {
  std::vector<const Column*> found;
  for (const Column& column : columns_) {
    if (std::ranges::contains(kinds, column.kind) && !std::ranges::contains(excluded, &column)) {
      found.push_back(&column);
    }
  }
  return found;
}

std::vector<const Column*> TableColumns::get_labels_candidates(Excluded excluded) const {
  auto candidates = filter_columns({ColumnKind::kStringArray, ColumnKind::kLabelvec}, excluded);
  std::erase_if(candidates, [](const Column* column) { return column->is_watched; });
  return candidates.empty() ? filter_columns({ColumnKind::kString}, excluded) : candidates;
}

const Column& TableColumns::get_column_of_kind(const std::string& name, Kinds kinds,
                                               const char* expected_types) const {
  const Column& column = get_column(name);
  if (std::ranges::contains(kinds, column.kind)) return column;
  throw Error(
      sqlstate::kDatatypeMismatch,
      "column " + quote_name(name) + " is of type " + column.type_name + ", not " + expected_types,
      "Name another column, or convert this one in a view.");
}

const Column& TableColumns::get_only_candidate(const std::vector<const Column*>& candidates,
                                               const std::string& purpose,
                                               const char* expected_types) const {
  if (candidates.size() == 1) return *candidates.front();
  if (candidates.empty()) {
    throw Error(sqlstate::kUndefinedColumn, relation_name_ + " has no " + purpose + " column",
                std::string("It needs a column of type ") + expected_types + ".");
  }
  throw Error(sqlstate::kAmbiguousColumn,
              relation_name_ + " has several possible " + purpose +
                  " columns: " + quote_column_names(candidates),
              "Name one with the argument " + purpose + "_column.");
}

}  // namespace pga::pg
