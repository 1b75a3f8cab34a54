#include "train/methods/representation/fine_tuning.h"

#include <ATen/Context.h>
#include <gtest/gtest.h>
#include <tbb/task_arena.h>

#include "common/error.h"
#include "support/random_layers.h"
#include "support/synthetic_tables.h"
#include "train/validation/folds.h"

namespace pga::train {
namespace {

using model::Encoder;
using model::TunedBlock;

constexpr FeatureMapShape kTrunkShape{1, kFeatureCount};

class FineTuning : public testing::Test {
 protected:
  // A narrow layer with random weights, which discards most of the information about the labels.
  static model::LayerSequence make_bottleneck() {
    at::manual_seed(1);
    return {nn::make_random_convolution(3, kFeatureCount)};
  }

  FineTuningResult tune_block(const Table& table, std::optional<int> epoch_count,
                              TorchDevice device = {}) const {
    const RowReader read_rows = [&](const auto& consume) {
      for (const TrainingRow& row : table) consume({&row, 1});
    };
    return fine_tune(read_rows, initial_layers_, {.map = kTrunkShape},
                     {.linear = {.fine_tune = true, .passes = epoch_count}},
                     TrainContext(nullptr, device));
  }

  static Table encode_table(Table table, const Encoder& encoder) {
    for (TrainingRow& row : table) row.features = encoder.encode(row.features);
    return table;
  }

  static model::TensorMap save_encoder(const Encoder& encoder) {
    model::TensorMap tensors;
    encoder.save(tensors);
    return tensors;
  }

  // The test mAP of a new head on the encoder's codes.
  double measure_map(const Encoder& encoder) const {
    const model::Model model = train(encode_table(table_, encoder), {.regularization = 5});
    return evaluate(model, encode_table(make_noisy_table(300, {0.4, 0.4}, 0.3, 2), encoder), 1).map;
  }

  const model::LayerSequence initial_layers_ = make_bottleneck();
  const Table table_ = make_noisy_table(1500, {0.4, 0.4}, 0.3, 1);
};

TEST_F(FineTuning, ImprovesOnTheFrozenBlock) {
  const FineTuningResult result = tune_block(table_, std::nullopt);
  EXPECT_GT(result.epoch_count, 0);
  EXPECT_GT(measure_map(*result.encoder),
            measure_map(TunedBlock(initial_layers_, kTrunkShape)) + 0.1);
}

TEST_F(FineTuning, KeepsTheBlockIfTheLabelsAreUnpredictable) {
  Table table = table_;
  for (size_t row = 0; row < table.size(); ++row) {
    table[row].labels = {make_label_name(row % 2 == 0)};
  }
  const FineTuningResult result = tune_block(table, std::nullopt);
  EXPECT_EQ(result.epoch_count, 0);
  EXPECT_TRUE(result.training_hashes.empty());
}

TEST_F(FineTuning, IsIndependentOfRowOrderAndThreadCount) {
  const Table reversed(table_.rbegin(), table_.rend());
  const std::vector<float>& feature_map = table_.front().features;
  const std::vector<float> code = tune_block(table_, 1).encoder->encode(feature_map);
  EXPECT_EQ(tbb::task_arena(1).execute(
                [&] { return tune_block(reversed, 1).encoder->encode(feature_map); }),
            code);
  EXPECT_NEAR(tune_block(table_, 1, c10::kCPU).encoder->encode(feature_map).front(), code.front(),
              0.01);
}

TEST_F(FineTuning, ItsTrainingRowsAreNeverHeldOut) {
  const FineTuningResult result = tune_block(table_, 1);
  TrainingSet set = make_builder(table_).build(2);
  for (Example& row : set.examples) {
    row.is_training_only = result.training_hashes.contains(row.features.get_hash());
  }
  size_t held_out_count = 0;
  for (const Fold& fold : make_folds(set, table_.size(), 0)) {
    EXPECT_EQ(fold.training.size() + fold.held_out.size(), table_.size());
    for (const Example* row : fold.held_out) EXPECT_FALSE(row->is_training_only);
    held_out_count += fold.held_out.size();
  }
  EXPECT_NEAR(held_out_count, 300, 5);
}

TEST_F(FineTuning, ACorruptedLayoutIsRejectedOrRuns) {
  constexpr FeatureMapShape kTokenShape{3, 64, true};
  const TunedBlock block(
      {nn::make_random_attention(64), nn::make_random_feed_forward(64), nn::ClassAndAveragePool{}},
      kTokenShape);
  const std::vector<float> feature_map(kTokenShape.size(), 1);
  model::TensorMap valid_tensors = save_encoder(block);
  const size_t layout_size = valid_tensors.at("tuned.layout").get_column_count();
  EXPECT_EQ(TunedBlock::load(valid_tensors, kTokenShape)->encode(feature_map),
            block.encode(feature_map));
  EXPECT_TRUE(valid_tensors.empty());

  size_t rejected_count = 0;
  for (size_t index = 0; index < layout_size; ++index) {
    for (const float value : {-1.0F, 0.0F, 0.5F, 2.0F, 16384.0F}) {
      model::TensorMap tensors = save_encoder(block);
      tensors.at("tuned.layout")[0][index] = value;
      try {
        const auto corrupted = TunedBlock::load(tensors, kTokenShape);
        EXPECT_EQ(corrupted->encode(feature_map).size(), corrupted->get_code_size());
      } catch (const Error& error) {
        EXPECT_EQ(error.sqlstate(), "22P03");
        ++rejected_count;
      }
    }
  }
  EXPECT_GT(rejected_count, 4 * layout_size);
}

}  // namespace
}  // namespace pga::train
