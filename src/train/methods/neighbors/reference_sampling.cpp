#include "train/methods/neighbors/reference_sampling.h"

#include <algorithm>
#include <random>

#include "train/data/normalization.h"

namespace pga::train {

ExampleRefs sample_references(const TrainingSet& set, size_t max_count, uint64_t seed) {
  ExampleRefs rows = get_example_refs(set);
  if (rows.size() <= max_count) return rows;
  std::mt19937_64 random(seed);
  std::ranges::shuffle(rows, random);

  // A row's rank is the minimum, over its labels, of the number of earlier rows with that label.
  std::vector<size_t> counts_by_label(set.vocabulary.size());
  size_t count_without_labels = 0;
  std::vector<size_t> ranks(rows.size());
  for (const Example* row : rows) {
    size_t& rank = ranks[set.get_index(row)];
    rank = row->labels.empty() ? count_without_labels++ : SIZE_MAX;
    for (const int label : row->labels) rank = std::min(rank, counts_by_label[label]++);
  }
  std::ranges::stable_sort(rows, {}, [&](const Example* row) { return ranks[set.get_index(row)]; });
  rows.resize(max_count);
  return rows;
}

model::NeighborIndex build_neighbor_index(const ExampleRefs& rows, size_t label_count,
                                          const TrainContext& context) {
  std::vector<float> center = compute_feature_mean(rows, context);
  Matrix features = unpack_normalized(rows, center);
  std::vector<std::vector<int>> labels;
  labels.reserve(rows.size());
  for (const Example* row : rows) labels.push_back(row->labels);
  return {std::move(center), std::move(features), std::move(labels), label_count};
}

}  // namespace pga::train
