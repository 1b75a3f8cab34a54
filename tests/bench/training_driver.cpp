// Times one fit, and a complete training run, on features in memory. training.py parses its output.

#include <chrono>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>

#include "train/solvers/wrsvm_solver.h"
#include "train/train_model.h"

namespace pga::train {
namespace {

using nlohmann::json;

double measure_seconds(const std::function<void()>& function) {
  const auto start = std::chrono::steady_clock::now();
  function();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// `features_path` holds raw floats, and `labels_path` a JSON array of each row's labels.
std::vector<TrainingRow> read_rows(const char* features_path, const char* labels_path) {
  const std::vector<std::vector<std::string>> labels = json::parse(std::ifstream(labels_path));
  const size_t bytes_per_row = std::filesystem::file_size(features_path) / labels.size();
  std::ifstream file(features_path, std::ios::binary);
  file.exceptions(std::ios::failbit);
  std::vector<TrainingRow> rows;
  for (const std::vector<std::string>& row_labels : labels) {
    TrainingRow& row = rows.emplace_back(std::vector<float>(bytes_per_row / sizeof(float)));
    file.read(reinterpret_cast<char*>(row.features.data()),
              static_cast<std::streamsize>(row.features.size() * sizeof(float)));
    row.labels = row_labels;
  }
  return rows;
}

json time_training(const std::vector<TrainingRow>& rows) {
  const auto make_builder = [&] {
    TrainingSetBuilder builder;
    for (const TrainingRow& row : rows) builder.add(row);
    return builder;
  };

  json summary;
  const double train_seconds = measure_seconds([&] {
    summary =
        json::parse(train_model(make_builder(), {"convnext-tiny"}, {}, {}).model.get_summary());
  });
  const double regularization = summary["settings"]["regularization"];
  const double fit_seconds = measure_seconds([&] {
    const TrainingSet set = make_builder().build(TrainOptions().min_examples);
    fit_wrsvm(get_example_refs(set), set.vocabulary.size(), {regularization}, {}, {});
  });
  return {{"train", train_seconds}, {"fit", fit_seconds}};
}

}  // namespace
}  // namespace pga::train

int main(int argc, char** argv) {
  try {
    if (argc != 3) throw std::invalid_argument("usage: training_driver FEATURES_FILE LABELS_FILE");
    std::cout << pga::train::time_training(pga::train::read_rows(argv[1], argv[2])) << '\n';
  } catch (const std::exception& error) {
    std::cerr << "training_driver: " << error.what() << '\n';
    return 1;
  }
}
