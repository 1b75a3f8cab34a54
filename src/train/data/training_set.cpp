#include "train/data/training_set.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <iterator>
#include <limits>
#include <numeric>
#include <tuple>

#include "common/error.h"
#include "common/text.h"
#include "labels/label.h"
#include "tensor/vector_ops.h"

namespace pga::train {
namespace {

constexpr int kOmitted = -1;
constexpr size_t kMaxWordCount = 5000;
constexpr std::hash<std::string_view> kHashBytes;

// Fills set.vocabulary, in byte order. Returns the index in it of each label ID, or kOmitted.
std::vector<int> select_vocabulary(const VocabularyBuilder& seen_labels, int min_examples,
                                   TrainingSet& set) {
  if (seen_labels.size() == 0) {
    throw Error(sqlstate::kInvalidParameterValue, "there are no labels to learn from",
                "Give some rows both a readable image and at least one label.");
  }
  std::vector<int> ids(seen_labels.size());
  std::ranges::iota(ids, 0);
  std::ranges::sort(ids, {}, [&](int id) -> auto& { return seen_labels.get_spelling(id); });

  std::vector<int> index_by_id(seen_labels.size(), kOmitted);
  for (const int id : ids) {
    if (seen_labels.get_row_count(id) < min_examples) continue;
    index_by_id[id] = static_cast<int>(set.vocabulary.size());
    set.vocabulary.push_back(seen_labels.get_spelling(id));
    set.label_counts.push_back(seen_labels.get_row_count(id));
  }
  set.omitted_labels = seen_labels.list_rare_labels(min_examples);
  if (set.vocabulary.empty()) throw_too_few_examples(set.omitted_labels, min_examples);
  if (set.vocabulary.size() > labels::kMaxLabelsPerVector) {
    throw Error(sqlstate::kProgramLimitExceeded,
                format_text("there are {} labels, but a model holds at most {}",
                            set.vocabulary.size(), labels::kMaxLabelsPerVector),
                "Raise the option min_examples to leave out the rarest labels.");
  }
  return index_by_id;
}

// Like select_vocabulary, for the most frequent words. A word of a single row links no two rows.
std::vector<int> select_words(const VocabularyBuilder& seen_words, int min_examples,
                              TrainingSet& set) {
  std::vector<int> ids;
  for (int id = 0; id < seen_words.size(); ++id) {
    if (seen_words.get_row_count(id) >= std::min(min_examples, 2)) ids.push_back(id);
  }
  std::ranges::sort(ids, {}, [&](int id) {
    return std::pair<int64_t, const std::string&>(-seen_words.get_row_count(id),
                                                  seen_words.get_spelling(id));
  });
  if (ids.size() > kMaxWordCount) ids.erase(ids.begin() + kMaxWordCount, ids.end());
  std::vector<int> index_by_id(seen_words.size(), kOmitted);
  for (const int id : ids) {
    index_by_id[id] = static_cast<int>(set.words.size());
    set.words.push_back(seen_words.get_spelling(id));
  }
  return index_by_id;
}

void convert_ids_to_indices(std::vector<int>& ids, std::span<const int> index_by_id) {
  for (int& id : ids) id = index_by_id[id];
  std::erase(ids, kOmitted);
  std::ranges::sort(ids);
}

// Sorts by content, with the labelled rows first, then renumbers the groups in that order.
std::vector<Example> sort_canonically(std::vector<Example> examples) {
  std::vector<std::pair<size_t, Example*>> order;
  order.reserve(examples.size());
  for (Example& example : examples) order.emplace_back(example.features.get_hash(), &example);
  std::ranges::sort(order, {}, [](const auto& entry) {
    const Example& row = *entry.second;
    return std::tuple(!row.is_labelled, entry.first, std::tie(row.labels, row.rejected, row.words));
  });

  std::vector<Example> sorted;
  sorted.reserve(examples.size());
  std::unordered_map<size_t, size_t> new_groups;
  for (const auto& [hash, example] : order) {
    example->group = new_groups.try_emplace(example->group, new_groups.size()).first->second;
    sorted.push_back(std::move(*example));
  }
  return sorted;
}

}  // namespace

PackedFeatures::PackedFeatures(std::span<const float> features) : values_(features.size()) {
  // Magnitudes compare like their bit patterns, in which infinity and NaN are the largest.
  int32_t max_bits = 0;
#pragma omp simd reduction(max : max_bits)
  for (size_t i = 0; i < values_.size(); ++i) {
    const auto bits = std::bit_cast<int32_t>(std::abs(features[i]));
    max_bits = bits > max_bits ? bits : max_bits;
  }
  const auto max_magnitude = std::bit_cast<float>(max_bits);
  if (!std::isfinite(max_magnitude)) {
    throw Error(sqlstate::kDataException, "an image's features are not finite",
                "Check the backbone's weights.");
  }
  scale_ = std::max(max_magnitude / INT16_MAX, std::numeric_limits<float>::min());
#pragma omp simd
  for (size_t i = 0; i < values_.size(); ++i) {
    values_[i] = static_cast<int16_t>(features[i] / scale_ + std::copysign(0.5F, features[i]));
  }
  const std::string_view bytes(reinterpret_cast<const char*>(values_.data()),
                               values_.size() * sizeof(int16_t));
  hash_ = kHashBytes(bytes) ^ std::hash<float>()(scale_);
}

void PackedFeatures::prefetch() const {
  constexpr size_t kValuesPerCacheLine = 64 / sizeof(int16_t);
  for (size_t i = 0; i < values_.size(); i += kValuesPerCacheLine) __builtin_prefetch(&values_[i]);
}

void PackedFeatures::unpack(std::span<float> features) const {
  dequantize(values_, scale_, features);
}

ExampleRefs get_example_refs(const TrainingSet& set) {
  ExampleRefs rows;
  rows.reserve(set.examples.size());
  for (const Example& example : set.examples) rows.push_back(&example);
  return rows;
}

void TrainingSetBuilder::add(const TrainingRow& row) {
  add(Example{PackedFeatures(row.features)}, row);
}

void TrainingSetBuilder::add(Example example, const TrainingRow& row) {
  const size_t feature_count = example.features.size();
  const size_t expected_count =
      examples_.empty() ? std::max<size_t>(feature_count, 1) : examples_.front().features.size();
  if (feature_count != expected_count) {
    throw Error(sqlstate::kDataException,
                format_text("the rows must have the same number of features: expected {}, not {}",
                            expected_count, feature_count),
                "Take every row's features from one backbone.");
  }
  example.labels = labels_.add_row(row.labels);
  example.rejected = labels_.add_uncounted(row.rejected);
  example.is_labelled = row.is_labelled;
  std::vector<std::string> valid_words;
  std::ranges::copy_if(row.words, std::back_inserter(valid_words), labels::is_valid_label);
  example.words = words_.add_row(valid_words);
  example.group = example.input_index = size();
  examples_.push_back(std::move(example));
  merge_last_row(by_features_, examples_.back().features.get_hash());
  if (!row.digest.empty()) merge_last_row(by_digest_, kHashBytes(row.digest));
  if (!row.group.empty()) add_last_row_to_group(row.group);
}

void TrainingSetBuilder::add_last_row_to_group(std::string_view group) {
  merge_last_row(by_group_, kHashBytes(group));
}

void TrainingSetBuilder::merge_last_row(FirstRowByHash& first_rows, size_t hash) {
  const size_t row = size() - 1;
  const size_t other_root = find_root(first_rows.try_emplace(hash, row).first->second);
  examples_[find_root(row)].group = other_root;
}

size_t TrainingSetBuilder::find_root(size_t row) {
  while (examples_[row].group != row) {
    size_t& parent = examples_[row].group;
    parent = examples_[parent].group;
    row = parent;
  }
  return row;
}

TrainingSet TrainingSetBuilder::build(int min_examples, LabelNoiseModel noise_model) && {
  TrainingSet set{.noise_model = noise_model};
  const std::vector<int> label_indices = select_vocabulary(labels_, min_examples, set);
  const std::vector<int> word_indices = select_words(words_, min_examples, set);
  for (size_t row = 0; row < size(); ++row) {
    Example& example = examples_[row];
    example.group = find_root(row);
    convert_ids_to_indices(example.labels, label_indices);
    if (noise_model == LabelNoiseModel::kNone) example.rejected.clear();
    convert_ids_to_indices(example.rejected, label_indices);
    convert_ids_to_indices(example.words, word_indices);
  }
  set.examples = sort_canonically(std::move(examples_));
  const auto unlabelled = std::ranges::partition_point(set.examples, &Example::is_labelled);
  set.unlabelled.assign(std::move_iterator(unlabelled), std::move_iterator(set.examples.end()));
  set.examples.erase(unlabelled, set.examples.end());
  return set;
}

void throw_too_few_examples(std::span<const std::string> labels, int min_examples) {
  throw Error(sqlstate::kInvalidParameterValue,
              "no label has at least " + format_count(min_examples, "example"),
              "Label more images, or lower the option min_examples.",
              "The labels are " + quote_first_names(labels) + ".");
}

}  // namespace pga::train
