#pragma once

#include <string>
#include <vector>

namespace pga {

// One row of a user's table, as the extension reads it, the IPC message carries it and every
// training job receives it. Labels and words are spelled as the user wrote them.
struct TrainingRow {
  // In a click log, empty if an earlier row had the same digest.
  std::vector<float> features;
  std::vector<std::string> labels;  // Empty on a labelled row: no label applies.
  std::string digest;               // Of the image's bytes. Empty: unknown.
  std::string group;                // The value of group_column. Empty: none.
  bool is_labelled = true;
  std::vector<std::string> rejected;  // Labels with the score 0.
  std::vector<std::string> words;
  std::string key;   // The value of the key columns. Empty: none.
  double count = 1;  // The number of clicks.
};

}  // namespace pga
