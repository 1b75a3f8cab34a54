#pragma once

// The training methods: their names, options and inputs. The extension and the command read this
// table without linking LibTorch. train/trainer.h binds each row to its implementation.

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <ranges>
#include <string_view>

namespace pga {

// The rows of the source table that a method reads.
enum class RowInput {
  kLabelled,  // Those whose labels are not NULL.
  kAll,       // Unlabelled rows too.
  // All rows, and no labels column: a row's labels are those of its words that the option
  // `classes` lists.
  kLabelledByWords,
  kClickLog,  // Labelled rows with a click count. Several may have the same image.
};

// What a method does with words_column.
enum class WordInput {
  kRejected,
  kIgnored,  // Accepted, so that one call serves a baseline and the methods that read words.
  kRequired,
};

// The output of the backbone that a method reads.
enum class InputLayer {
  kRequested,   // Whatever the argument `backbone` names.
  kFeatureMap,  // The unpooled map of one network, unless the option sparse_coding is false.
  kPixels,
};

struct MethodDescriptor {
  static constexpr size_t kMaxOptionCount = 8;

  std::string_view name;
  // Names from for_each_option in train_options.cpp, in addition to the common options.
  std::array<std::string_view, kMaxOptionCount> options;
  RowInput rows = RowInput::kLabelled;
  WordInput words = WordInput::kRejected;
  InputLayer input_layer = InputLayer::kRequested;

  constexpr bool has_option(std::string_view option) const {
    return std::ranges::contains(options, option);
  }
};

// Sorted by name, as error messages list them.
inline constexpr auto kMethodDescriptors = std::to_array<MethodDescriptor>({
    {.name = "2pknn", .options = {"max_examples", "names", "neighbours", "sharpness"}},
    {.name = "auto", .options = {"absent", "names"}},
    {.name = "autoencoder",
     .options = {"absent", "activation", "cells", "dropout", "kernels", "patch", "regularization"},
     .input_layer = InputLayer::kPixels},
    {.name = "blend", .options = {"absent", "gamma", "names", "rank"}},
    {.name = "clicks",
     .options = {"absent", "count_column", "finish", "names", "regularization"},
     .rows = RowInput::kClickLog},
    {.name = "co_training",
     .options = {"gamma", "rank", "regularization", "rounds"},
     .rows = RowInput::kAll,
     .words = WordInput::kRequired},
    {.name = "jec", .options = {"max_examples", "names", "neighbours"}},
    {.name = "kernel", .options = {"absent", "gamma", "names", "rank", "regularization"}},
    {.name = "logistic", .options = {"absent", "names", "regularization"}},
    {.name = "mbrm", .options = {"max_examples", "names", "sharpness", "smoothing"}},
    {.name = "mean_vector",
     .options = {"atoms", "extend", "sparse_coding", "sparsity"},
     .input_layer = InputLayer::kFeatureMap},
    {.name = "mkl", .options = {"gamma", "rank", "regularization"}, .words = WordInput::kRequired},
    {.name = "mkl_lsr",
     .options = {"gamma", "rank", "regularization"},
     .rows = RowInput::kAll,
     .words = WordInput::kRequired},
    {.name = "mkl_svm",
     .options = {"gamma", "rank", "regularization"},
     .rows = RowInput::kAll,
     .words = WordInput::kRequired},
    {.name = "self_training",
     .options = {"gamma", "rank", "regularization"},
     .rows = RowInput::kAll,
     .words = WordInput::kIgnored},
    {.name = "siamese",
     .options = {"different_margin", "names", "pair_weight", "regularization", "same_margin"}},
    {.name = "svm", .options = {"absent", "names", "regularization", "squared"}},
    {.name = "weak",
     .options = {"classes", "drop", "gamma", "rank", "regularization"},
     .rows = RowInput::kLabelledByWords,
     .words = WordInput::kRequired},
    {.name = "wrsvm",
     .options = {"absent", "fine_tune", "frequency_weight", "hidden", "names", "passes",
                 "ranking_weight", "regularization"}},
});

// Identifies a row of kMethodDescriptors. It is a structural type, so it can be a template
// argument.
struct MethodId {
  size_t index;

  constexpr explicit MethodId(size_t descriptor_index) : index(descriptor_index) {}
  // Implicit, from a string literal. An unknown name throws, and therefore does not compile.
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access)
  consteval MethodId(const char* name) : MethodId(find(name).value()) {}

  static constexpr std::optional<MethodId> find(std::string_view name) {
    for (size_t row = 0; row < kMethodDescriptors.size(); ++row) {
      if (kMethodDescriptors[row].name == name) return MethodId(row);
    }
    return std::nullopt;
  }

  constexpr const MethodDescriptor* operator->() const { return &kMethodDescriptors[index]; }
  bool operator==(const MethodId&) const = default;
};

inline constexpr MethodId kDefaultMethod = "wrsvm";

// Throws an error that lists the methods if none is called `name`.
MethodId parse_method(std::string_view name);

}  // namespace pga
