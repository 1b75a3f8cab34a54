#pragma once

// The JSON argument `options` of the training functions. The extension parses it too, to reject
// invalid options before any image is read. A std::optional hyperparameter that has no value is
// chosen by the method.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "spec/method_registry.h"

namespace pga {

// These limits bound the work for one image, so they apply to model files too.
inline constexpr int kMaxNeighbors = 1000;
inline constexpr int kMaxAtoms = 4096;
inline constexpr int kMaxSparsity = 32;
inline constexpr int kMaxKernels = 4096;
inline constexpr int kMaxPatch = 16;
inline constexpr int kMaxCells = 8;

// The maximum number of label names that the text encoder embeds for one model.
inline constexpr size_t kMaxEmbeddedLabels = 10'000;

// The meaning of a label that a row neither lists nor rejects.
enum class AbsentLabels { kNegative, kUnknown };

// What the decision rule maximizes at `top_k` labels per image.
enum class RuleObjective { kBalanced, kMacroF1 };

enum class AutoencoderActivation { kRelu, kSigmoid };

struct LinearOptions {
  int hidden = 0;  // The number of hidden units.
  double frequency_weight = 0.5;
  double ranking_weight = 0.25;
  bool squared = true;  // Whether svm's hinge loss is squared.
  bool fine_tune = false;
  std::optional<int> passes;  // The number of fine-tuning epochs.
};

struct KernelOptions {
  std::optional<double> gamma;
  std::optional<int> rank;  // The maximum number of Nyström landmarks.
};

struct NeighborOptions {
  int max_examples = 10'000;
  std::optional<int> neighbor_count;  // The option `neighbours`.
  std::optional<double> sharpness;
  double smoothing = 0.01;
};

struct SemiSupervisedOptions {
  int rounds = 10;  // Of co-training.
  std::optional<std::vector<std::string>> classes;
  double drop = 0.25;  // The number of negatives that `weak` drops per positive.
};

struct SiameseOptions {
  double pair_weight = 1;
  double same_margin = 0.1;
  double different_margin = 1.2;
};

struct MeanVectorOptions {
  bool sparse_coding = true;
  int atoms = 1024;
  int sparsity = 5;
  bool extend = false;
};

struct AutoencoderOptions {
  AutoencoderActivation activation = AutoencoderActivation::kRelu;
  double dropout = 0;
  int kernels = 400;
  int patch = 6;  // The side of a patch, in pixels.
  int cells = 3;  // The side of the pooling grid.
};

struct ClickOptions {
  std::optional<std::string> count_column;
  MethodId finish = kDefaultMethod;  // Trains on the cleaned log.
};

// The options of annotate.train. It holds those of every family, because a method such as `auto`
// runs others. The method's descriptor says which of them the user may set.
struct TrainOptions {
  MethodId method = kDefaultMethod;
  int64_t seed = 0;
  std::optional<std::string> group_column;
  std::optional<std::string> key_column;
  std::string words_column;  // An argument of the SQL function, not an option.
  int min_examples = 2;
  std::optional<double> regularization;
  int top_k = 5;
  double balance = 1;
  RuleObjective optimize = RuleObjective::kBalanced;
  bool names = true;
  AbsentLabels absent = AbsentLabels::kNegative;

  LinearOptions linear;
  KernelOptions kernel;
  NeighborOptions neighbors;
  SemiSupervisedOptions semi_supervised;
  SiameseOptions siamese;
  MeanVectorOptions mean_vector;
  AutoencoderOptions autoencoder;
  ClickOptions clicks;

  bool has_partial_labels() const { return absent == AbsentLabels::kUnknown; }
  // Whether label names serve as a prior, provided that the backbone has a text encoder.
  bool uses_name_prior() const { return names && method->has_option("names") && !linear.fine_tune; }
};

// The options of annotate.suspects.
struct SuspectsOptions {
  TrainOptions training;  // The user sets absent, group_column, key_column, min_examples and seed.
  int max_suspects = 10'000;
};

// The options of annotate.define and annotate.suggest, which read a sample of the rows.
struct SamplingOptions {
  std::optional<std::string> key_column;
  int max_rows = 2000;
  int64_t seed = 0;
};

// Each parser reads a JSON object, in which null keeps an option's default.
TrainOptions parse_train_options(std::string_view json, MethodId method = kDefaultMethod);
SuspectsOptions parse_suspects_options(std::string_view json);
// `function_name` is for error messages.
SamplingOptions parse_sampling_options(std::string_view json, std::string_view function_name);

// Returns every option that the parser accepts, as a JSON object.
std::string to_json(const TrainOptions& options);
std::string to_json(const SamplingOptions& options);

}  // namespace pga
