#pragma once

#include <string>
#include <string_view>

#include "labels/query/query.h"

namespace pga::labels {

// A stored query in which each term with a dotted key (see make_dotted_key) matches the undotted
// key as well. Indexes then need no special case, and agree with a sequential scan whichever
// version wrote the rows.
class ExpandedQuery {
 public:
  explicit ExpandedQuery(std::string_view stored)
      : expansion_(has_dotted_i(stored) ? expand(stored) : std::string()),
        query_(Query::from_stored(expansion_.empty() ? stored : expansion_)) {}
  ExpandedQuery(const ExpandedQuery&) = delete;

  Query get() const { return query_; }

 private:
  static std::string expand(std::string_view stored);

  std::string expansion_;
  Query query_;
};

}  // namespace pga::labels
