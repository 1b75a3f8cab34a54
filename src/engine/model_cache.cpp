#include "engine/model_cache.h"

#include <c10/util/ScopeExit.h>

#include "common/sha256.h"
#include "common/text.h"
#include "image/decode.h"
#include "model/imagenet_model.h"
#include "nn/joined_backbone.h"
#include "nn/weights.h"
#include "spec/manifest.h"

namespace pga::engine {
namespace {

constexpr size_t kMaxBackbones = 8;
constexpr size_t kMaxManifests = 32;
constexpr auto kTransferTimeout = std::chrono::seconds(10);

// ImageNet's input size, means and standard deviations, as format_input() writes them.
constexpr std::string_view kDefaultInput = "224 0.485 0.456 0.406 0.229 0.224 0.225";

std::string format_input(const Manifest& manifest) {
  const auto format_float = [](float value) { return format_text("{}", value); };
  return format_text("{} {} {}", manifest.input_size, join_text(manifest.mean, " ", format_float),
                     join_text(manifest.standard_deviation, " ", format_float));
}

void check_feature_spec(const FeatureSpec& required, const FeatureSpec& installed) {
  if (required == installed) return;
  throw Error(sqlstate::kNotInPrerequisiteState,
              "the model was trained with other weights or preprocessing for backbone " +
                  quote_name(required.backbone),
              "Train it again with this installation.");
}

}  // namespace

ModelCache::ModelCache(std::filesystem::path weights_directory, size_t max_model_bytes)
    : share_directory_(get_share_directory(std::filesystem::read_symlink("/proc/self/exe"))),
      weights_directory_(std::move(weights_directory)),
      manifests_(kMaxManifests),
      shapes_(kMaxManifests),
      backbones_(kMaxBackbones),
      models_(max_model_bytes) {}

Manifest ModelCache::get_manifest(const std::string& name) const {
  const std::string key =
      name + " " + Manifest::get_file_stamp(share_directory_, name, weights_directory_);
  return *manifests_.find_or_load(key, 1, [&] {
    auto manifest =
        std::make_shared<Manifest>(Manifest::find(share_directory_, name, weights_directory_));
    if (manifest->sha256.empty()) manifest->sha256 = nn::compute_weights_sha256(*manifest);
    return manifest;
  });
}

std::vector<ModelCache::Part> ModelCache::resolve_parts(const std::string& argument) const {
  std::vector<Part> parts;
  for (const BackboneSpec& spec : parse_backbone_specs(argument)) {
    parts.push_back({spec, get_manifest(spec.name)});
  }
  return parts;
}

FeatureSpec ModelCache::make_feature_spec(std::span<const Part> parts) {
  const auto get_sha256 = [](const Part& part) { return part.manifest.sha256; };
  const auto format_part_input = [](const Part& part) { return format_input(part.manifest); };
  std::vector<BackboneSpec> specs;
  bool has_default_input = true;
  for (const Part& part : parts) {
    specs.push_back(part.spec);
    has_default_input &= format_part_input(part) == kDefaultInput;
  }
  return {format_backbone_specs(specs), join_text(parts, "+", get_sha256),
          image::kPreprocessingVersion,
          has_default_input ? "" : join_text(parts, "+", format_part_input)};
}

FeatureSpec ModelCache::get_feature_spec(const std::string& argument) const {
  const std::vector<Part> parts = resolve_parts(argument);
  FeatureSpec feature_spec = make_feature_spec(parts);
  const Part& first = parts.front();
  if (parts.size() == 1 && (first.spec.is_map || first.spec.name == kPixelsBackbone)) {
    feature_spec.map = *shapes_.find_or_load(feature_spec.get_key(), 1, [&] {
      return std::make_shared<FeatureMapShape>(nn::infer_feature_shape(first.manifest, first.spec));
    });
  }
  return feature_spec;
}

std::shared_ptr<const nn::Backbone> ModelCache::get_backbone(FeatureSpec feature_spec,
                                                             const BackboneLoader& load) {
  const std::vector<Part> parts = resolve_parts(feature_spec.backbone);
  // A manifest may have changed since the model was loaded. The other fields determine the map's
  // shape, so it is not compared.
  feature_spec.map = {};
  check_feature_spec(feature_spec, make_feature_spec(parts));
  std::vector<std::shared_ptr<const nn::Backbone>> backbones;
  backbones.reserve(parts.size());
  for (const Part& part : parts) {
    backbones.push_back(backbones_.find_or_load(make_feature_spec({&part, 1}).get_key(), 1,
                                                [&] { return load(part.manifest, part.spec); }));
  }
  if (backbones.size() == 1) return backbones.front();
  return backbones_.find_or_load(feature_spec.get_key(), 1,
                                 [&] { return nn::join_backbones(backbones); });
}

bool ModelCache::has_text_tower(std::span<const Part> parts) {
  return parts.size() == 1 && parts.front().spec.layer == kPooledLayer &&
         !parts.front().manifest.tokenizer_path.empty();
}

bool ModelCache::has_text_tower(const std::string& argument) const {
  return has_text_tower(resolve_parts(argument));
}

std::shared_ptr<const TextEmbedder> ModelCache::get_text_embedder(const std::string& argument,
                                                                  nn::Precision precision) {
  const std::vector<Part> parts = resolve_parts(argument);
  if (!has_text_tower(parts)) {
    throw Error(sqlstate::kFeatureNotSupported,
                "backbone " + quote_name(argument) + " does not read text",
                "Use siglip-base, without a layer.");
  }
  const Manifest& manifest = parts.front().manifest;
  return text_embedders_.find_or_load(manifest.sha256 + "/" + manifest.tokenizer_sha256, 1, [&] {
    return std::make_shared<TextEmbedder>(manifest, precision);
  });
}

std::shared_ptr<const model::Model> ModelCache::get_built_in_model() {
  return built_in_model_.find_or_load(std::string(ipc::kBuiltInModel), 1, [&] {
    const std::string backbone(ipc::kDefaultBackbone);
    const nn::MappedWeights weights(get_manifest(backbone));
    return std::make_shared<model::Model>(model::load_imagenet_model(
        weights.get_tensors(), get_feature_spec(backbone), share_directory_ / "imagenet.tsv"));
  });
}

model::Model ModelCache::parse_model(const std::string& hash, std::string_view bytes) const {
  if (compute_sha256(bytes) != hash) {
    throw Error(sqlstate::kDataCorrupted, "the stored model does not match its checksum",
                "Restore it from a dump, or train it again.");
  }
  model::Model parsed = model::Model::parse(bytes);
  const FeatureSpec& required = parsed.get_feature_spec();
  check_feature_spec(required, get_feature_spec(required.backbone));
  return parsed;
}

std::shared_ptr<const model::Model> ModelCache::get_model(const std::string& hash,
                                                          ipc::Channel& client) {
  if (hash == ipc::kBuiltInModel) return get_built_in_model();
  if (auto cached = models_.find(hash)) return cached;
  // Concurrent misses share one transfer, unless its client has stalled.
  std::unique_lock lock(transfer_mutex_);
  transfer_ended_.wait_for(lock, kTransferTimeout, [&] {
    return !hashes_in_transfer_.contains(hash) || models_.find(hash) != nullptr;
  });
  if (auto cached = models_.find(hash)) return cached;
  const auto transfer = hashes_in_transfer_.insert(hash);
  lock.unlock();
  const auto end_transfer = c10::make_scope_exit([&] {
    const std::lock_guard exit_lock(transfer_mutex_);
    hashes_in_transfer_.erase(transfer);
    transfer_ended_.notify_all();
  });
  client.send(ipc::ModelRequest{});
  ipc::Frame reply = client.receive();
  reply.as<ipc::ModelData>();
  return models_.find_or_load(hash, reply.attachment.size(), [&] {
    return std::make_shared<model::Model>(parse_model(hash, reply.attachment));
  });
}

}  // namespace pga::engine
