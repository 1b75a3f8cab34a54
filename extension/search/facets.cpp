// The aggregate annotate.facets, which counts the rows that have each label.

#include <map>
#include <memory_resource>
#include <unordered_map>

#include "extension/labelvec/labelvec.h"

extern "C" {
#include <utils/jsonb.h>
#include <utils/numeric.h>
}

namespace pga::pg {
namespace {

// The aggregate's state. It is allocated entirely in the aggregate's memory context, so that the
// executor can measure it and free it without a destructor. It counts by exact spelling; the final
// function merges the spellings by match key.
class FacetCounts : std::pmr::memory_resource {
 public:
  using CountMap = std::pmr::unordered_map<std::string_view, int64>;

  // Returns the state in the first argument, or creates it on the first call.
  static FacetCounts& get_state(FunctionCallInfo fcinfo) {
    MemoryContext context = nullptr;
    if (AggCheckCallContext(fcinfo, &context) == 0) {
      throw Error(sqlstate::kInternalError, "facets called outside an aggregate");
    }
    if (!PG_ARGISNULL(0)) return *reinterpret_cast<FacetCounts*>(PG_GETARG_POINTER(0));
    return create(context);
  }

  static FacetCounts& create(MemoryContext context) {
    return *new (call([&] { return MemoryContextAlloc(context, sizeof(FacetCounts)); }))
        FacetCounts(context);
  }

  void add(std::string_view label, int64 row_count) {
    auto found = counts_.find(label);
    if (found == counts_.end()) {
      auto* copy = static_cast<char*>(allocate(label.size(), 1));
      found = counts_.emplace(std::string_view(copy, label.copy(copy, label.size())), 0).first;
    }
    found->second += row_count;
  }

  const CountMap& get_counts() const { return counts_; }

 private:
  explicit FacetCounts(MemoryContext context) : context_(context), counts_(this) {}

  void* do_allocate(std::size_t bytes, std::size_t /*alignment*/) override {
    check_for_interrupts();
    return call([&] { return MemoryContextAllocHuge(context_, bytes); });
  }
  void do_deallocate(void* memory, std::size_t, std::size_t) override { pfree(memory); }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  MemoryContext context_;
  CountMap counts_;
};

struct Facet {
  std::pair<int64, std::string_view> most_common_spelling;
  int64 row_count = 0;
};

std::map<std::string, Facet> merge_spellings(const FacetCounts& counts) {
  std::map<std::string, Facet> facets;
  for (const auto& [label, row_count] : counts.get_counts()) {
    check_for_interrupts();
    Facet& facet = facets[labels::make_match_key(label)];
    facet.most_common_spelling = std::max(facet.most_common_spelling, {row_count, label});
    facet.row_count += row_count;
  }
  return facets;
}

const FacetCounts& get_counts_argument(FunctionCallInfo fcinfo, int argument_index) {
  if (PG_ARGISNULL(argument_index)) return FacetCounts::create(CurrentMemoryContext);
  return *reinterpret_cast<const FacetCounts*>(PG_GETARG_POINTER(argument_index));
}

}  // namespace

SQL_FUNCTION(facets_add) {
  FacetCounts& counts = FacetCounts::get_state(fcinfo);
  if (!PG_ARGISNULL(1)) {
    const labels::Vector vector = get_vector(PG_GETARG_DATUM(1));
    for (std::size_t i = 0; i < vector.size(); ++i) {
      if (vector.get_score(i) > 0) counts.add(vector.get_label(i), 1);
    }
  }
  PG_RETURN_POINTER(&counts);
}

SQL_FUNCTION(facets_combine) {
  FacetCounts& counts = FacetCounts::get_state(fcinfo);
  for (const auto& [label, row_count] : get_counts_argument(fcinfo, 1).get_counts()) {
    counts.add(label, row_count);
  }
  PG_RETURN_POINTER(&counts);
}

// The format is, for each label, its int64 count, its text and NUL.
SQL_FUNCTION(facets_serialize) {
  std::string bytes;
  for (const auto& [label, row_count] : get_counts_argument(fcinfo, 0).get_counts()) {
    labels::append_bytes(bytes, row_count);
    bytes.append(label).push_back('\0');
  }
  return make_bytea_datum(bytes);
}

SQL_FUNCTION(facets_deserialize) {
  FacetCounts& counts = FacetCounts::create(CurrentMemoryContext);
  for (std::string_view unread = get_bytes(PG_GETARG_DATUM(0)); !unread.empty();) {
    const std::string_view label = &unread[sizeof(int64)];
    counts.add(label, labels::load_unaligned<int64>(unread, 0));
    unread.remove_prefix(sizeof(int64) + label.size() + 1);
  }
  PG_RETURN_POINTER(&counts);
}

SQL_FUNCTION(facets_finish) {
  JsonbParseState* object = nullptr;
  call([&] { pushJsonbValue(&object, WJB_BEGIN_OBJECT, nullptr); });
  for (const auto& [key, facet] : merge_spellings(get_counts_argument(fcinfo, 0))) {
    check_for_interrupts();
    char* label = to_server_encoding(facet.most_common_spelling.second);
    call([&] {
      JsonbValue value{.type = jbvString};
      value.val.string = {static_cast<int>(strlen(label)), label};
      pushJsonbValue(&object, WJB_KEY, &value);
      value.type = jbvNumeric;
      value.val.numeric = int64_to_numeric(facet.row_count);
      pushJsonbValue(&object, WJB_VALUE, &value);
    });
  }
  PG_RETURN_JSONB_P(
      call([&] { return JsonbValueToJsonb(pushJsonbValue(&object, WJB_END_OBJECT, nullptr)); }));
}

}  // namespace pga::pg
