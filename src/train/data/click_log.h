#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "train/data/training_set.h"

namespace pga::train {

// The total over all rows of one image and one query.
struct ClickTotal {
  double count = 0;
  std::string key;  // The smallest key of those rows, in byte order.
};

// The rows of a click log, aggregated by image and by query.
class ClickLog {
 public:
  void add(const TrainingRow& row);

  // Moves the images' features into a builder, whose labels are the queries of at least
  // `min_examples` images. An image without such a query is omitted, unless it is a negative.
  TrainingSetBuilder release_examples(int min_examples);
  // Moves the features back from the set that was built from that builder.
  void restore_examples(TrainingSet set);

  // `example` belongs to that set, and `query` is one of its labels.
  const ClickTotal& get_clicks(const Example& example, const std::string& query) const;
  void remove_query(const Example& example, const std::string& query);

  // Returns the queries of the log that are not in `excluded`, in byte order.
  std::vector<std::string> list_queries_except(const std::vector<std::string>& excluded) const;

 private:
  struct LoggedImage {
    PackedFeatures features;
    std::map<int, ClickTotal> clicks_by_query;
    std::set<std::string> groups;
    std::vector<std::string> rejected;
    bool is_negative = false;  // One of its rows lists no label.
  };

  int get_query_id(const std::string& query) const;

  VocabularyBuilder queries_;
  std::vector<LoggedImage> images_;
  std::unordered_map<std::string, size_t> index_by_digest_;
  std::vector<size_t> released_indices_;  // Into images_, by Example::input_index.
};

}  // namespace pga::train
