#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "spec/training_row.h"
#include "train/data/vocabulary_builder.h"

namespace pga::train {

// Passes every row of the table to its argument, one batch at a time. It may be called again, for
// another pass. No progress is reported while it runs.
using RowReader = std::function<void(const std::function<void(std::span<const TrainingRow>)>&)>;

// A feature vector in 16-bit fixed point, which halves the memory of training. The quantization
// error is at most 1/65,534 of the largest magnitude.
class PackedFeatures {
 public:
  explicit PackedFeatures(std::span<const float> features);

  size_t size() const { return values_.size(); }
  // `features` has size() elements.
  void unpack(std::span<float> features) const;
  // Starts to load the values into the CPU cache.
  void prefetch() const;
  size_t get_hash() const { return hash_; }

 private:
  float scale_ = 0;
  std::vector<int16_t> values_;
  size_t hash_ = 0;
};

// A TrainingRow as a training set stores it: with packed features, and indices in place of text.
struct Example {
  PackedFeatures features;
  std::vector<int> labels;        // Ascending indices into TrainingSet::vocabulary.
  size_t group = 0;               // Examples of one group stay on one side of every split.
  bool is_training_only = false;  // An encoder was fitted to it, so it cannot be held out.
  std::vector<int> rejected;      // Like `labels`, for those that the row says do not apply.
  size_t input_index = 0;         // Its index in the input order, on which no trainer may depend.
  bool is_labelled = true;
  std::vector<int> words;  // Ascending indices into TrainingSet::words.
};

// A subset of the examples of a training set.
using ExampleRefs = std::vector<const Example*>;

// The kinds of label errors that training allows for.
enum class LabelNoiseModel { kNone, kMissing, kMissingOrWrong };

// The input of a trainer. It does not depend on the order in which the rows were added.
struct TrainingSet {
  std::vector<Example> examples;  // Groups are numbered from 0, in order of appearance.
  std::vector<std::string> vocabulary;
  std::vector<int64_t> label_counts;
  std::vector<std::string> omitted_labels;
  LabelNoiseModel noise_model = LabelNoiseModel::kNone;
  std::vector<Example> unlabelled;  // Their group numbers continue those of `examples`.
  std::vector<std::string> words;   // The most frequent words.

  // `example` points into `examples`.
  size_t get_index(const Example* example) const { return example - examples.data(); }
  // The fraction of the examples that list the label.
  float get_prevalence(size_t label) const {
    return static_cast<float>(label_counts[label]) / static_cast<float>(examples.size());
  }
  size_t get_feature_count() const { return examples.front().features.size(); }
};

// Returns all labelled examples.
ExampleRefs get_example_refs(const TrainingSet& set);

class TrainingSetBuilder {
 public:
  // Rows that share a digest, their features or a group, even transitively, form one group.
  void add(const TrainingRow& row);
  // Uses the features of `example` instead of those of `row`.
  void add(Example example, const TrainingRow& row);

  // Adds the last row to `group` too.
  void add_last_row_to_group(std::string_view group);
  // Makes `labels` count as omitted labels if no row lists them.
  void declare_labels(std::span<const std::string> labels) { labels_.add_uncounted(labels); }

  size_t size() const { return examples_.size(); }
  const VocabularyBuilder& get_labels() const { return labels_; }

  // Omits the labels of fewer than `min_examples` rows, and throws if none remains. Under
  // LabelNoiseModel::kNone every unlisted label is a negative, so rejections are discarded.
  TrainingSet build(int min_examples, LabelNoiseModel noise_model = LabelNoiseModel::kNone) &&;

 private:
  // From a hash to the first row that has it. A collision only merges two groups.
  using FirstRowByHash = std::unordered_map<size_t, size_t>;

  void merge_last_row(FirstRowByHash& first_rows, size_t hash);
  size_t find_root(size_t row);

  std::vector<Example> examples_;  // `group` is the row's parent in a union-find forest.
  VocabularyBuilder labels_;
  VocabularyBuilder words_;
  FirstRowByHash by_features_;
  FirstRowByHash by_digest_;
  FirstRowByHash by_group_;
};

[[noreturn]] void throw_too_few_examples(std::span<const std::string> labels, int min_examples);

}  // namespace pga::train
