#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "train/data/training_set.h"

namespace pga::train {

struct Fold {
  ExampleRefs training;
  ExampleRefs held_out;
};

// Stratified group k-fold: a group is never split, and each label is spread as evenly as the groups
// allow. At most `max_held_out` rows are held out in total, so a large table gets a single fold. A
// table that is one group gets none.
std::vector<Fold> make_folds(const TrainingSet& set, size_t max_held_out, uint64_t seed);

// The folds on which hyperparameters and methods are compared.
std::vector<Fold> make_standard_folds(const TrainingSet& set, uint64_t seed);

// Bounds the size of a matrix of out-of-fold scores.
size_t get_max_held_out_rows(const TrainingSet& set);

// False if the remaining rows are too few for their model to resemble the final one.
bool can_hold_out(size_t held_out_count, size_t total_count);

// Returns, for each label, whether every fold trains on an example of it.
std::vector<bool> find_labels_in_all_folds(const TrainingSet& set, std::span<const Fold> folds);

}  // namespace pga::train
