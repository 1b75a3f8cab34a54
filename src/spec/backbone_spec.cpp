#include "spec/backbone_spec.h"

#include "common/error.h"
#include "common/text.h"

namespace pga {
namespace {

constexpr size_t kMaxNameBytes = 128;
constexpr size_t kMaxJoinedBackbones = 4;
constexpr std::string_view kMapSuffix = "/map";

BackboneSpec parse_term(std::string_view term, std::string_view argument) {
  const size_t colon = term.find(':');
  BackboneSpec spec{std::string(term.substr(0, colon))};
  if (colon != std::string_view::npos) {
    std::string_view layer = term.substr(colon + 1);
    spec.is_map = layer.ends_with(kMapSuffix);
    if (spec.is_map) layer.remove_suffix(kMapSuffix.size());
    spec.layer = layer;
  }
  if (!is_safe_name(spec.name) || !is_safe_name(spec.layer) ||
      (spec.is_map && spec.layer == kPooledLayer)) {
    throw Error(sqlstate::kUndefinedObject, "backbone " + quote_name(argument) + " does not exist",
                "Write NAME, NAME:LAYER or NAME:LAYER/map, or join several of them with \"+\".");
  }
  return spec;
}

}  // namespace

std::string BackboneSpec::format_layer() const {
  return layer + std::string(is_map ? kMapSuffix : "");
}

bool is_safe_name(std::string_view name) {
  constexpr std::string_view kAllowedCharacters =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
  return !name.empty() && name.size() <= kMaxNameBytes && name.front() != '.' &&
         name.find_first_not_of(kAllowedCharacters) == std::string_view::npos;
}

std::vector<BackboneSpec> parse_backbone_specs(std::string_view argument) {
  std::vector<BackboneSpec> specs;
  for (size_t begin = 0; begin <= argument.size();) {
    if (specs.size() == kMaxJoinedBackbones) {
      throw Error(sqlstate::kProgramLimitExceeded,
                  format_text("at most {} backbones can be joined", kMaxJoinedBackbones));
    }
    const std::string_view term = argument.substr(begin, argument.find('+', begin) - begin);
    specs.push_back(parse_term(term, argument));
    begin += term.size() + 1;
  }
  return specs;
}

std::string format_backbone_specs(const std::vector<BackboneSpec>& specs) {
  return join_text(specs, "+", [](const BackboneSpec& spec) {
    return spec.layer == kPooledLayer ? spec.name : spec.name + ":" + spec.format_layer();
  });
}

}  // namespace pga
