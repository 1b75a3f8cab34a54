#include "labels/query/expanded_query.h"

#include "labels/query/query_builder.h"

namespace pga::labels {
namespace {

std::string make_node(Query::Kind kind, std::string_view body) {
  std::string node;
  append_bytes(node, kind);
  append_bytes<std::uint32_t>(node, body.size());
  return node.append(body);
}

// Does not use QueryBuilder, whose limits would make the LEAKPROOF operators raise errors.
std::string expand_node(Query query) {
  if (query.get_kind() != Query::Kind::kTerm) {
    std::string operands;
    for (const Query operand : query) operands += expand_node(operand);
    return make_node(query.get_kind(), operands);
  }
  const Term term = query.get_term();
  std::string node = make_node(query.get_kind(), query.get_body());
  if (!has_dotted_i(term.get_key().str())) return node;
  const std::string undotted =
      encode_term(remove_i_dots(term.get_key().str()), term.get_label(), term.get_threshold());
  return make_node(Query::Kind::kOr, node + make_node(query.get_kind(), undotted));
}

}  // namespace

std::string ExpandedQuery::expand(std::string_view stored) {
  return Query::kVersion + expand_node(Query::from_stored(stored));
}

}  // namespace pga::labels
