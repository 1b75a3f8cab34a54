// Each input is read as the text form and as the binary form.

#include "fuzz/fuzz.h"
#include "labels/vector.h"

#include "fuzz/in_server.h"

extern "C" {
Datum labelvec_in(FunctionCallInfo);
Datum labelvec_out(FunctionCallInfo);
Datum labelvec_recv(FunctionCallInfo);
Datum labelvec_send(FunctionCallInfo);
}

namespace pga::fuzz {

std::vector<std::string> make_seeds() {
  using namespace std::string_literals;
  return {"{}", R"({"dog": 0.93, "Night Sky": 1, "cat": 0})",
          R"({"Straße": 1e-30, "\u00e9\ud83d\ude00\n\"": 0.5, "ﬃ ǅ ᾼ 한": -0})",
          "{\"" + std::string(300, 'a') + "\": 1}",
          "\1\0\0\0\2\0\0\0\3dog\x3f\0\0\0\0\0\0\4É!!\x3f\x80\0\0"s};
}

void check_input(std::string_view input) {
  constexpr TypeIoFunctions kLabelvec{labelvec_in, labelvec_out, labelvec_recv, labelvec_send};
  for (const auto& stored :
       {parse_text_form(kLabelvec, input), parse_binary_form(kLabelvec, input)}) {
    if (!stored) continue;
    const std::string_view bytes = *stored;
    require_round_trips(kLabelvec, bytes);
    const labels::Vector vector(bytes);
    for (const auto& [label, score] : labels::decode_vector(vector)) {
      require(score >= 0 && score <= 1, "scores are between 0 and 1");
      require(vector.find_score(labels::MatchKey(labels::make_match_key(label))) == score,
              "labels are found");
    }
    require(labels::overlay(vector, vector) == bytes, "v || v is v");
  }
}

}  // namespace pga::fuzz
