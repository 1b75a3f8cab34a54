// Converts between a Model and a ModelFile. The manual's reference describes the format.

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <sstream>

#include "common/error.h"
#include "common/text.h"
#include "common/unicode.h"
#include "model/encoders/encoder.h"
#include "model/heads/name_prior_head.h"
#include "model/metadata_json.h"
#include "model/model.h"
#include "model/model_file.h"
#include "spec/backbone_spec.h"

namespace pga::model {
namespace {

using nlohmann::json;

constexpr JsonLimits kObjectLimits{.max_bytes = 1 << 16, .max_depth = 8};

bool is_count(const json& value) {
  return value.is_number_unsigned() && value.get<uint64_t>() <= INT32_MAX;
}

json serialize_feature_spec(const FeatureSpec& feature_spec) {
  json stored = {{"preprocessing", feature_spec.preprocessing}};
  std::istringstream checksums(feature_spec.weights_sha256);
  for (const BackboneSpec& backbone : parse_backbone_specs(feature_spec.backbone)) {
    std::string checksum;
    std::getline(checksums, checksum, '+');
    stored["backbones"].push_back({{"name", backbone.name},
                                   {"weights_sha256", checksum},
                                   {"layer", backbone.format_layer()}});
  }
  if (!feature_spec.input.empty()) stored["input"] = feature_spec.input;
  if (const FeatureMapShape& map = feature_spec.map; map.side > 0) {
    stored["map"] = {
        {"side", map.side}, {"channels", map.channels}, {"class_token", map.has_class_token}};
  }
  return stored;
}

FeatureSpec parse_feature_spec(const json& stored) {
  const auto require_valid = [](bool is_valid, std::string_view key) {
    if (is_valid) return;
    throw_invalid_model(format_text(R"(metadata "recipe" has an invalid value for "{}")", key));
  };
  const auto get_count = [&](const json& object, const char* key) {
    require_valid(is_count(object.at(key)), key);
    return object.at(key).get<int>();
  };
  // A backbone's name selects a file, so it must not be able to form a path.
  const auto get_safe_name = [&](const json& object, const char* key) {
    auto name = object.at(key).get<std::string>();
    require_valid(is_safe_name(name), key);
    return name;
  };
  const json& backbones = stored.at("backbones");
  require_valid(backbones.is_array() && !backbones.empty(), "backbones");
  const std::string backbone_argument = join_text(backbones, "+", [&](const json& backbone) {
    return get_safe_name(backbone, "name") + ":" + backbone.at("layer").get<std::string>();
  });
  const auto get_checksum = [&](const json& backbone) {
    return get_safe_name(backbone, "weights_sha256");
  };
  FeatureSpec feature_spec{.weights_sha256 = join_text(backbones, "+", get_checksum),
                           .preprocessing = get_count(stored, "preprocessing"),
                           .input = stored.value("input", "")};
  if (stored.contains("map")) {
    const json& map = stored["map"];
    feature_spec.map = {get_count(map, "side"), get_count(map, "channels"), map.at("class_token")};
    require_valid(feature_spec.map.is_within_limits(), "map");
  }
  const std::string unknown_recipe = "an unknown recipe for its features";
  try {
    feature_spec.backbone = format_backbone_specs(parse_backbone_specs(backbone_argument));
  } catch (const Error&) {
    throw_unsupported_model(unknown_recipe);
  }
  // Ignoring any field would silently produce wrong labels.
  if (serialize_feature_spec(feature_spec) != stored) throw_unsupported_model(unknown_recipe);
  return feature_spec;
}

bool has_valid_metrics(const json& metrics) {
  constexpr std::array kMetricNames{"precision", "recall", "f1", "image_f1", "map"};
  return is_count(metrics.at("images")) && std::ranges::all_of(kMetricNames, [&](const char* name) {
           const json& metric = metrics.at(name);
           return metric.is_number() && metric >= 0 && metric <= 1;
         });
}

// The catalog exposes these fields as typed columns, and they must agree with the model.
void check_summary(const json& summary, const FeatureSpec& feature_spec, size_t label_count) {
  const auto require_field = [](bool is_valid, std::string_view key, std::string_view expected) {
    if (is_valid) return;
    throw_invalid_model(format_text(
        R"(metadata "summary" has an invalid value for "{}", expected {})", key, expected));
  };
  require_field(summary.at("method").is_string(), "method", "a string");
  require_field(summary.at("backbone") == feature_spec.backbone, "backbone",
                quote_excerpt(feature_spec.backbone));
  require_field(is_count(summary.at("images")), "images", "a count");
  require_field(is_count(summary.at("labels")) && summary.at("labels") == label_count, "labels",
                std::to_string(label_count));
  require_field(summary.at("settings").is_object(), "settings", "an object");
  const json& held_out = summary.at("held_out");
  require_field(held_out.is_null() || has_valid_metrics(held_out), "held_out",
                "null or metrics from 0 to 1");
}

}  // namespace

Model Model::parse(std::string_view bytes) {
  ModelFile file = ModelFile::parse(bytes);
  FeatureSpec feature_spec = parse_json_metadata(file, "recipe", kObjectLimits, parse_feature_spec);
  std::vector<std::string> vocabulary = file.parse_label_list("vocabulary");
  const size_t label_count = vocabulary.size();
  std::string summary = parse_json_metadata(file, "summary", kObjectLimits, [&](const json& value) {
    check_summary(value, feature_spec, label_count);
    return value.dump();
  });
  std::unique_ptr<Head> head = load_head(file, label_count);
  head = NamePriorHead::load_if_present(file.tensors, std::move(head), label_count);
  head = attach_encoder(load_encoder(file.tensors, feature_spec.map), std::move(head));
  DecisionRule decision_rule = DecisionRule::load(file.tensors, label_count);
  if (!file.tensors.empty()) {
    throw_unsupported_model("a tensor " + quote_excerpt(file.tensors.begin()->first));
  }
  return {std::move(feature_spec), std::move(vocabulary), std::move(decision_rule), std::move(head),
          std::move(summary)};
}

std::string Model::get_summary() const {
  json summary = json::parse(summary_);
  summary["holds_examples"] = head_->holds_examples();
  return summary.dump();
}

std::string Model::serialize() const {
  SavedHead head = head_->save();
  ModelFile file{.metadata = {{"recipe", serialize_feature_spec(feature_spec_).dump()},
                              {"vocabulary", json(vocabulary_).dump()},
                              {"summary", summary_},
                              {"head", head.type}},
                 .tensors = std::move(head.tensors)};
  if (!head.words.empty()) file.metadata["words"] = json(head.words).dump();
  decision_rule_.save(file.tensors);
  return file.serialize();
}

}  // namespace pga::model
