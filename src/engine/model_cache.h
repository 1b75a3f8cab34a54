#pragma once

#include <condition_variable>
#include <filesystem>
#include <set>

#include "common/lru_cache.h"
#include "engine/backbone_loader.h"
#include "engine/text_embedder.h"
#include "ipc/channel.h"
#include "model/model.h"
#include "nn/backbone.h"

namespace pga::engine {

// The backbones and models in memory, keyed by content hash rather than by name. Thread-safe.
// `argument` is a SQL function's backbone argument, as parse_backbone_specs() reads it.
class ModelCache {
 public:
  // Keeps the most recently used models whose files total at most `max_model_bytes`, and at least
  // one.
  explicit ModelCache(std::filesystem::path weights_directory, size_t max_model_bytes = 0);

  Manifest get_manifest(const std::string& name) const;

  // Returns how this installation computes the features of `argument`.
  FeatureSpec get_feature_spec(const std::string& argument) const;

  // Throws if this installation's weights or preprocessing differ from `feature_spec`.
  std::shared_ptr<const nn::Backbone> get_backbone(FeatureSpec feature_spec,
                                                   const BackboneLoader& load);

  // Whether `argument` names the pooled features of a single backbone that has a text tower.
  bool has_text_tower(const std::string& argument) const;

  // Throws unless has_text_tower(argument).
  std::shared_ptr<const TextEmbedder> get_text_embedder(const std::string& argument,
                                                        nn::Precision precision);

  // On a miss, requests the model file from `client`. Throws if this installation cannot compute
  // the model's features.
  std::shared_ptr<const model::Model> get_model(const std::string& hash, ipc::Channel& client);

 private:
  // One of the backbones that an argument joins with "+".
  struct Part {
    BackboneSpec spec;
    Manifest manifest;
  };

  // Leaves the map's shape empty, because computing it reads the weights.
  static FeatureSpec make_feature_spec(std::span<const Part> parts);
  static bool has_text_tower(std::span<const Part> parts);

  std::vector<Part> resolve_parts(const std::string& argument) const;
  std::shared_ptr<const model::Model> get_built_in_model();
  model::Model parse_model(const std::string& hash, std::string_view bytes) const;

  std::filesystem::path share_directory_;
  std::filesystem::path weights_directory_;
  mutable LruCache<Manifest> manifests_;
  mutable LruCache<FeatureMapShape> shapes_;
  LruCache<nn::Backbone> backbones_;
  LruCache<TextEmbedder> text_embedders_{2};
  LruCache<model::Model> built_in_model_{1};
  LruCache<model::Model> models_;
  std::mutex transfer_mutex_;
  std::condition_variable transfer_ended_;
  std::multiset<std::string> hashes_in_transfer_;  // Of the models that clients are sending.
};

}  // namespace pga::engine
