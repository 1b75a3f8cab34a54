// The GiST operator class. A leaf key is the vector itself, which needs no recheck, or a summary if
// the vector is too large. An inner key is a summary: see labels/index/. Keys are stored
// uncompressed, unless ALTER TABLE ... SET STORAGE has changed that.

#include <numeric>

#include "extension/pg/datum.h"
#include "extension/search/evaluated_query.h"
#include "labels/index/summary.h"

extern "C" {
#include <access/genam.h>
#include <access/gist_private.h>
#include <access/itup.h>
#include <access/stratnum.h>
#include <utils/rel.h>
#include <utils/sortsupport.h>
}

namespace pga::pg {

extern "C" PGDLLEXPORT Datum labelvec_gist_compress(FunctionCallInfo);

namespace {

using labels::Summary;
using labels::Vector;

constexpr StrategyNumber kVectorDistanceStrategy = 3;

// Two inner tuples must fit on a page, or splitting does not terminate. The labelvec columns divide
// equally what the index's other key columns leave of half a page.
std::size_t get_max_key_bytes(Relation index) {
  constexpr int kColumnOverhead = VARHDRSZ + MAXIMUM_ALIGNOF;
  // For a variable-length key, such as btree_gist's two bounds of a text.
  constexpr int kAssumedKeyBytes = 1024;
  constexpr int kMinKeyBytes = 64;
  int available_bytes =
      GiSTPageSize / 2 - sizeof(ItemIdData) - MAXALIGN(sizeof(IndexTupleData) + 4);
  int labelvec_count = 0;
  for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); ++i) {
    const int length = TupleDescAttr(index->rd_att, i)->attlen;
    const auto column = static_cast<AttrNumber>(i + 1);
    const bool is_labelvec =
        OidIsValid(index_getprocid(index, column, GIST_COMPRESS_PROC)) && call([&] {
          return index_getprocinfo(index, column, GIST_COMPRESS_PROC)->fn_addr ==
                 labelvec_gist_compress;
        });
    labelvec_count += is_labelvec ? 1 : 0;
    available_bytes -= kColumnOverhead + (is_labelvec ? 0 : length > 0 ? length : kAssumedKeyBytes);
  }
  return std::clamp<int>(available_bytes / std::max(labelvec_count, 1), kMinKeyBytes,
                         labels::kMaxIndexKeyBytes);
}

template <typename Type>
Type& get_pointer_argument(FunctionCallInfo fcinfo, int argument_index) {
  return *reinterpret_cast<Type*>(PG_GETARG_POINTER(argument_index));
}

std::string_view get_key_argument(FunctionCallInfo fcinfo, int argument_index) {
  return get_bytes(get_pointer_argument<GISTENTRY>(fcinfo, argument_index).key);
}

std::vector<std::string_view> get_keys(const GistEntryVector& entries, int first) {
  std::vector<std::string_view> keys;
  keys.reserve(entries.n);
  for (int i = first; i < entries.n; ++i) keys.push_back(get_bytes(entries.vector[i].key));
  return keys;
}

// Caches the last result, because an insert computes the penalty of one vector against every key on
// its path.
labels::SortKeyRange get_cached_sort_key_range(FmgrInfo* function, std::string_view key) {
  struct Cache {
    labels::SortKeyRange sort_key_range;
    std::size_t size;
    char key[labels::kMaxIndexKeyBytes];
  };
  if (function->fn_extra == nullptr) {
    function->fn_extra =
        call([&] { return MemoryContextAllocZero(function->fn_mcxt, sizeof(Cache)); });
  }
  Cache& cache = *static_cast<Cache*>(function->fn_extra);
  if (key != std::string_view(cache.key, cache.size)) {
    cache.sort_key_range = labels::get_sort_key_range(key);
    cache.size = key.copy(cache.key, sizeof cache.key);
  }
  return cache.sort_key_range;
}

// Fills one side of a GIST_SPLITVEC. `members` are indexes into `keys`.
void fill_split_side(std::span<const int> members, std::span<const std::string_view> keys,
                     OffsetNumber*& offsets, int& count, Datum& summary) {
  // GiST may add one more offset, for a key that is NULL.
  offsets = call(
      [&] { return static_cast<OffsetNumber*>(palloc((keys.size() + 1) * sizeof(OffsetNumber))); });
  std::vector<std::string_view> side_keys;
  side_keys.reserve(members.size());
  count = 0;
  for (const int member : members) {
    offsets[count++] = FirstOffsetNumber + member;
    side_keys.push_back(keys[member]);
  }
  summary = make_bytea_datum(labels::summarize(side_keys));
}

Datum abbreviate_key(Datum key, SortSupport) {
  return guard([&] {
    constexpr int kBitsDropped = 64 - 8 * sizeof(Datum);
    return static_cast<Datum>(labels::get_sort_key_range(DetoastedDatum(key).get_bytes()).first >>
                              kBitsDropped);
  });
}

int compare_sort_keys(Datum left, Datum right, SortSupport sort) {
  return ssup_datum_unsigned_cmp(abbreviate_key(left, sort), abbreviate_key(right, sort), sort);
}

}  // namespace

SQL_FUNCTION(labelvec_gist_key_io) {
  throw Error(sqlstate::kFeatureNotSupported, "type labelvec_gist_key has no text form");
}

SQL_FUNCTION(labelvec_gist_compress) {
  const auto& entry = get_pointer_argument<GISTENTRY>(fcinfo, 0);
  const DetoastedDatum stored(entry.key);
  const std::size_t max_bytes = get_max_key_bytes(entry.rel);
  const Datum key = stored.get_bytes().size() <= max_bytes
                        ? make_bytea_datum(stored.get_bytes())
                        : make_bytea_datum(labels::summarize_within(stored.get_bytes(), max_bytes));
  auto* compressed = call([] { return static_cast<GISTENTRY*>(palloc(sizeof(GISTENTRY))); });
  gistentryinit(*compressed, key, entry.rel, entry.page, entry.offset, false);
  PG_RETURN_POINTER(compressed);
}

SQL_FUNCTION(labelvec_gist_consistent) {
  const std::string_view key = get_key_argument(fcinfo, 0);
  const EvaluatedQuery evaluated(PG_GETARG_DATUM(1));
  const labels::Query query = evaluated.get();
  const bool is_lossy = get_pointer_argument<bool>(fcinfo, 4) = Summary::is_summary(key);
  PG_RETURN_BOOL(is_lossy ? Summary(key).may_match(query) : labels::matches(Vector(key), query));
}

SQL_FUNCTION(labelvec_gist_distance) {
  const std::string_view key = get_key_argument(fcinfo, 0);
  const bool is_lossy = get_pointer_argument<bool>(fcinfo, 4) = Summary::is_summary(key);
  if (PG_GETARG_UINT16(2) == kVectorDistanceStrategy) {
    const DetoastedDatum stored(PG_GETARG_DATUM(1));
    const Vector other(stored.get_bytes());
    PG_RETURN_FLOAT8(is_lossy ? Summary(key).compute_min_distance(other)
                              : labels::compute_jaccard_distance(Vector(key), other));
  }
  const EvaluatedQuery evaluated(PG_GETARG_DATUM(1));
  const labels::Query query = evaluated.get();
  PG_RETURN_FLOAT8(is_lossy ? Summary(key).compute_min_distance(query)
                            : labels::compute_distance(Vector(key), query));
}

SQL_FUNCTION(labelvec_gist_union) {
  return make_bytea_datum(
      labels::summarize(get_keys(get_pointer_argument<GistEntryVector>(fcinfo, 0), 0)));
}

SQL_FUNCTION(labelvec_gist_same) {
  get_pointer_argument<bool>(fcinfo, 2) =
      get_bytes(PG_GETARG_DATUM(0)) == get_bytes(PG_GETARG_DATUM(1));
  return PG_GETARG_DATUM(2);
}

SQL_FUNCTION(labelvec_gist_penalty) {
  get_pointer_argument<float>(fcinfo, 2) = labels::compute_insertion_penalty(
      labels::get_sort_key_range(get_key_argument(fcinfo, 0)),
      get_cached_sort_key_range(fcinfo->flinfo, get_key_argument(fcinfo, 1)));
  return PG_GETARG_DATUM(2);
}

SQL_FUNCTION(labelvec_gist_picksplit) {
  const std::vector<std::string_view> keys =
      get_keys(get_pointer_argument<GistEntryVector>(fcinfo, 0), FirstOffsetNumber);
  std::vector<std::pair<std::uint64_t, int>> by_sort_key;
  by_sort_key.reserve(keys.size());
  for (int i = 0; i < std::ssize(keys); ++i) {
    const labels::SortKeyRange sort_key_range = labels::get_sort_key_range(keys[i]);
    by_sort_key.emplace_back(std::midpoint(sort_key_range.first, sort_key_range.last), i);
  }
  std::ranges::sort(by_sort_key);

  std::vector<int> order;
  std::vector<labels::SplitEntry> entries;
  for (const auto& [sort_key, i] : by_sort_key) {
    order.push_back(i);
    const std::size_t tuple_bytes = sizeof(IndexTupleData) + VARHDRSZ_SHORT + keys[i].size();
    entries.push_back({sort_key, MAXALIGN(tuple_bytes) + sizeof(ItemIdData)});
  }
  const std::size_t left_count = labels::choose_split(entries, BLCKSZ);
  auto& split = get_pointer_argument<GIST_SPLITVEC>(fcinfo, 1);
  fill_split_side(std::span(order).first(left_count), keys, split.spl_left, split.spl_nleft,
                  split.spl_ldatum);
  fill_split_side(std::span(order).subspan(left_count), keys, split.spl_right, split.spl_nright,
                  split.spl_rdatum);
  return PG_GETARG_DATUM(1);
}

SQL_FUNCTION(labelvec_gist_sortsupport) {
  auto& sort = get_pointer_argument<SortSupportData>(fcinfo, 0);
  sort.comparator = compare_sort_keys;
  if (sort.abbreviate) {
    sort.comparator = ssup_datum_unsigned_cmp;
    sort.abbrev_converter = abbreviate_key;
    sort.abbrev_abort = [](int, SortSupport) { return false; };
    sort.abbrev_full_comparator = compare_sort_keys;
  }
  PG_RETURN_VOID();
}

}  // namespace pga::pg
