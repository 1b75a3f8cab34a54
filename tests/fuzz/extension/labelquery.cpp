// Each input is read as the text form, as the binary form and as the contents of a search box.

#include "fuzz/fuzz.h"
#include "labels/query/query_builder.h"

#include "fuzz/in_server.h"

extern "C" {
Datum labelquery_in(FunctionCallInfo);
Datum labelquery_out(FunctionCallInfo);
Datum labelquery_recv(FunctionCallInfo);
Datum labelquery_send(FunctionCallInfo);
Datum labelquery_websearch(FunctionCallInfo);
}

namespace pga::fuzz {

std::vector<std::string> make_seeds() {
  return {R"(beach & (sunset | "night \"sky""") & !person & dog:0.8)",
          "\1!(a | (&)) & (|) | É:1e-9", "dog -cat or “Night Sky”, c++ and !ﬃ、한",
          std::string(labels::kMaxQueryNesting, '!') + "a"};
}

void check_input(std::string_view input) {
  constexpr TypeIoFunctions kLabelquery{labelquery_in, labelquery_out, labelquery_recv,
                                        labelquery_send};
  static const std::string tags =
      labels::encode_vector({{{"dog", 0.9F}, {"beach", 0.5F}, {"a", 0}}});
  for (const auto& stored :
       {parse_text_form(kLabelquery, input), parse_binary_form(kLabelquery, input),
        call_with_text(labelquery_websearch, input)}) {
    if (!stored) continue;
    require_round_trips(kLabelquery, *stored);
    const auto query = labels::Query::from_stored(*stored);
    require(labels::QueryBuilder::copy_query(query).finish() == *stored, "a copy is the same");
    const double distance = labels::compute_distance(labels::Vector(tags), query);
    require(distance >= 0 && distance <= 1, "distances are between 0 and 1");
  }
}

}  // namespace pga::fuzz
