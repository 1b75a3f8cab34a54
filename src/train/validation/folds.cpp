#include "train/validation/folds.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <random>
#include <ranges>

namespace pga::train {
namespace {

constexpr size_t kFoldCount = 5;
constexpr size_t kMaxHeldOutRows = 20'000;
constexpr size_t kMaxHeldOutScores = 8'000'000;

struct Group {
  ExampleRefs rows;
  int rarest_label = 0;
  int64_t rarest_label_count = INT64_MAX;  // INT64_MAX if the group has no label.
  bool is_training_only = false;
};

std::vector<Group> collect_groups(const TrainingSet& set) {
  std::vector<Group> groups;
  for (const Example& example : set.examples) {
    if (example.group == groups.size()) groups.emplace_back();
    Group& group = groups[example.group];
    group.rows.push_back(&example);
    group.is_training_only |= example.is_training_only;
    for (const int label : example.labels) {
      if (set.label_counts[label] >= group.rarest_label_count) continue;
      group.rarest_label = label;
      group.rarest_label_count = set.label_counts[label];
    }
  }
  return groups;
}

// Iterative stratification. Groups with rare labels are assigned first, each to the partition that
// has the fewest examples of its rarest label. Ties go to the smallest partition.
std::array<ExampleRefs, kFoldCount> stratify_groups(const TrainingSet& set,
                                                    std::vector<Group> groups,
                                                    std::mt19937_64& random) {
  std::ranges::shuffle(groups, random);
  std::ranges::stable_sort(groups, {}, &Group::rarest_label_count);

  std::array<ExampleRefs, kFoldCount> partitions;
  std::vector<std::array<int64_t, kFoldCount>> label_counts(set.vocabulary.size());
  for (const Group& group : groups) {
    const bool has_label = group.rarest_label_count != INT64_MAX;
    const size_t target =
        std::ranges::min(std::views::iota(size_t{0}, kFoldCount), {}, [&](size_t partition) {
          return std::pair(has_label ? label_counts[group.rarest_label][partition] : 0,
                           partitions[partition].size());
        });
    for (const Example* example : group.rows) {
      partitions[target].push_back(example);
      for (const int label : example->labels) ++label_counts[label][target];
    }
  }
  return partitions;
}

}  // namespace

std::vector<Fold> make_folds(const TrainingSet& set, size_t max_held_out, uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<Group> groups = collect_groups(set);
  ExampleRefs training_only;
  for (const Group& group : groups) {
    if (group.is_training_only) training_only.append_range(group.rows);
  }
  std::erase_if(groups, [](const Group& group) { return group.is_training_only; });
  const std::array partitions = stratify_groups(set, std::move(groups), random);

  std::vector<Fold> folds;
  size_t remaining_budget = max_held_out;
  for (const ExampleRefs& partition : partitions) {
    if (partition.empty() || !can_hold_out(partition.size(), set.examples.size())) continue;
    // A few more held-out rows do not justify another fit.
    if (partition.size() > remaining_budget && remaining_budget < max_held_out / 2) break;

    Fold& fold = folds.emplace_back(training_only);
    std::ranges::sample(partition, std::back_inserter(fold.held_out),
                        static_cast<int64_t>(remaining_budget), random);
    remaining_budget -= fold.held_out.size();
    for (const ExampleRefs& other : partitions) {
      if (&other != &partition) fold.training.append_range(other);
    }
  }
  return folds;
}

std::vector<Fold> make_standard_folds(const TrainingSet& set, uint64_t seed) {
  return make_folds(set, get_max_held_out_rows(set), seed);
}

size_t get_max_held_out_rows(const TrainingSet& set) {
  return std::min(kMaxHeldOutRows, kMaxHeldOutScores / set.vocabulary.size());
}

bool can_hold_out(size_t held_out_count, size_t total_count) {
  return 3 * held_out_count <= 2 * total_count;
}

std::vector<bool> find_labels_in_all_folds(const TrainingSet& set, std::span<const Fold> folds) {
  std::vector<bool> is_in_all(set.vocabulary.size(), true);
  for (const Fold& fold : folds) {
    std::vector<bool> is_still_in_all(is_in_all.size());
    for (const Example* row : fold.training) {
      for (const int label : row->labels) is_still_in_all[label] = is_in_all[label];
    }
    is_in_all = std::move(is_still_in_all);
  }
  return is_in_all;
}

}  // namespace pga::train
