#pragma once

// The text form of a labelquery:
//
//   query  = all {"|" all}
//   all    = factor {"&" factor}
//   factor = "!" factor | "(" query ")" | "(&)" | "(|)" | label [":" number]
//
// As in LDAP's filters, (&) matches everything and (|) nothing.

#include <string>
#include <string_view>

#include "labels/query/query.h"

namespace pga::labels {

// Returns the stored form. A syntax error reports its position.
std::string parse_query(std::string_view utf8);

std::string print_query(Query query);

// Returns the stored query for the input of a search box: an AND of its words, in which "a phrase"
// is one label, -word excludes, and `or` separates alternatives. It never reports a syntax error.
std::string parse_websearch(std::string_view utf8);

}  // namespace pga::labels
