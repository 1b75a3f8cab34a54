// Parses a model file, and annotates with the model.

#include "model/model.h"

#include <algorithm>
#include <numeric>

#include "fuzz/fuzz.h"
#include "labels/vector.h"

namespace pga::fuzz {
namespace {

using model::insert_prefixed;
using model::Model;
using model::ModelFile;
using model::TensorMap;

Matrix make_filled_matrix(size_t row_count, size_t column_count) {
  Matrix matrix(row_count, column_count);
  float divisor = 1;
  for (float& value : matrix.get_values()) value = 1 / ++divisor;
  return matrix;
}

// Serializes `file` with another head, whose input is a feature map of 3 x 3 x 2.
std::string replace_head(ModelFile file, const char* type, TensorMap tensors) {
  file.metadata["head"] = type;
  file.metadata["recipe"].insert(1, R"("map":{"side":3,"channels":2,"class_token":false},)");
  std::erase_if(file.tensors, [](const auto& entry) { return entry.first.starts_with("head."); });
  file.tensors.merge(tensors);
  return Model::parse(file.serialize()).serialize();
}

Matrix make_row(const std::vector<float>& values) {
  return Matrix(values);
}

std::vector<std::string> make_neighbor_and_encoder_seeds(const ModelFile& file) {
  Matrix pairs(2, 3);
  std::ranges::copy(std::vector<float>{0, 0, 1, 0, 2, 1}, pairs.get_values().begin());
  const TensorMap references{{"references.centre", make_filled_matrix(1, 18)},
                             {"references.features", make_filled_matrix(3, 18)},
                             {"references.labels", pairs},
                             {"head.settings", make_row({2, 8, 0.5})}};
  const TensorMap means{{"head.centre", make_filled_matrix(1, 4)},
                        {"head.sums", make_filled_matrix(3, 4)},
                        {"head.counts", make_row({1, 2, 3})}};
  TensorMap sparse = means;
  sparse.insert({{"dictionary.centre", make_filled_matrix(1, 2)},
                 {"dictionary.atoms", make_filled_matrix(4, 2)},
                 {"dictionary.sparsity", make_row({3})}});
  TensorMap convolution = means;
  convolution.insert({{"convolution.kernels", make_filled_matrix(1, 2)},
                      {"convolution.biases", make_filled_matrix(1, 1)},
                      {"convolution.settings", make_row({1, 2, 1})}});
  // A convolution with ReLU from 2 channels to 4, an average and a layer norm.
  TensorMap tuned = means;
  tuned.insert({{"tuned.layout", make_row({3, 0, 4, 4, 2, 3, 3, 1, 4, 1, 1, 1, 3, 1, 1, 4, 1, 4})},
                {"tuned.0", make_filled_matrix(1, 72)}});
  for (const char* name : {"tuned.1", "tuned.2", "tuned.3"}) tuned[name] = make_filled_matrix(1, 4);
  return {
      replace_head(file, "mean_vector", tuned),  replace_head(file, "2pknn", references),
      replace_head(file, "jec", references),     replace_head(file, "mbrm", references),
      replace_head(file, "mean_vector", sparse), replace_head(file, "mean_vector", convolution)};
}

}  // namespace

std::vector<std::string> make_seeds() {
  ModelFile file{
      .metadata = {{"head", "dense"},
                   {"recipe",
                    R"({"backbones":[{"layer":"pooled","name":"r","weights_sha256":"0"}],)"
                    R"("preprocessing":1})"},
                   {"vocabulary", R"(["cat","Dog","é"])"},
                   {"summary",
                    R"({"backbone":"r","held_out":{"images":3,"precision":1,"recall":0.5,)"
                    R"("f1":0,"image_f1":1,"map":1},"images":9,"labels":3,)"
                    R"("method":"wrsvm","settings":{"a":[1]}})"}},
      .tensors = {{"head.centre", make_filled_matrix(1, 3)},
                  {"head.0.weights", make_filled_matrix(3, 3)},
                  {"calibration.curve", make_filled_matrix(1, 4)},
                  {"rule.band", make_filled_matrix(1, 2)}}};
  for (const char* name :
       {"head.0.biases", "calibration.intercepts", "rule.thresholds", "rule.gains", "rule.costs"}) {
    file.tensors[name] = make_filled_matrix(1, 3);
  }
  const std::string linear = file.serialize();
  ModelFile kernel = file;
  kernel.metadata["head"] = "kernel";
  std::erase_if(kernel.tensors, [](const auto& entry) { return entry.first.starts_with("head."); });
  kernel.tensors.insert({{"kernel.centre", make_filled_matrix(1, 3)},
                         {"kernel.landmarks", make_filled_matrix(2, 3)},
                         {"kernel.coefficients", make_filled_matrix(2, 3)},
                         {"kernel.gamma", make_filled_matrix(1, 1)}});
  ModelFile mkl = kernel;
  mkl.metadata["head"] = "mkl";
  mkl.metadata["words"] = R"(["sky","night sky"])";
  mkl.tensors.insert({{"words.coefficients", make_filled_matrix(2, 3)},
                      {"words.weights", make_filled_matrix(2, 3)},
                      {"words.calibration.curve", make_filled_matrix(1, 4)},
                      {"words.calibration.intercepts", make_filled_matrix(1, 3)}});
  ModelFile blend = file;
  blend.metadata["head"] = "blend";
  std::erase_if(blend.tensors, [](const auto& entry) { return entry.first.starts_with("head."); });
  blend.tensors["blend.share"] = make_filled_matrix(1, 1);
  insert_prefixed(blend.tensors, "blend.first.",
                  Model::parse(kernel.serialize()).get_head().save().tensors);
  insert_prefixed(blend.tensors, "blend.second.", Model::parse(linear).get_head().save().tensors);
  ModelFile with_name_prior = file;
  insert_prefixed(with_name_prior.tensors, "names.",
                  {{"weights", make_filled_matrix(3, 3)},
                   {"biases", make_filled_matrix(1, 3)},
                   {"calibration.curve", make_filled_matrix(1, 4)},
                   {"calibration.intercepts", make_filled_matrix(1, 3)}});
  file.tensors["head.1.weights"] = make_filled_matrix(3, 3);
  file.tensors["head.1.biases"] = make_filled_matrix(1, 3);
  std::vector<std::string> seeds = make_neighbor_and_encoder_seeds(file);
  for (const std::string& bytes : {linear, kernel.serialize(), blend.serialize(), mkl.serialize(),
                                   with_name_prior.serialize(), file.serialize()}) {
    seeds.push_back(Model::parse(bytes).serialize());
  }
  return seeds;
}

void check_input(std::string_view input) {
  const auto model = try_parse([&] { return Model::parse(input); });
  if (!model) return;
  const Model copy = Model::parse(model->serialize());
  require(copy.serialize() == model->serialize(), "serialization round-trips");

  std::vector<float> features(model->get_feature_count());
  std::iota(features.begin(), features.end(), -1);
  require(copy.compute_scores(features) == model->compute_scores(features),
          "a copy gives the same scores");
  const std::vector<std::string> words{"Night sky", "a blue sky"};
  require(copy.compute_scores(features, words) == model->compute_scores(features, words),
          "a copy gives the same scores with words");
  for (const std::optional<int> top_k : {std::optional<int>(), {1}, {2}}) {
    const std::vector<labels::ScoredLabel> selected = model->annotate(features, top_k);
    labels::encode_vector(selected);  // Throws for a bad label or score.
    require(!top_k || selected.size() == std::min<size_t>(*top_k, model->get_vocabulary().size()),
            "top_k labels are selected");
  }
}

}  // namespace pga::fuzz
