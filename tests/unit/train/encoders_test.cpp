#include <ATen/Context.h>
#include <ATen/ops/allclose.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/rand.h>
#include <ATen/ops/randn.h>
#include <gtest/gtest.h>
#include <tbb/global_control.h>

#include <algorithm>

#include "model/encoders/convolutional_encoder.h"
#include "support/expect_error.h"
#include "support/model_corruption.h"
#include "support/synthetic_tables.h"
#include "tensor/vector_ops.h"
#include "train/data/patch_sampling.h"
#include "train/solvers/dictionary_learning.h"
#include "train/solvers/sparse_autoencoder.h"
#include "train/train_model.h"

namespace pga::train {
namespace {

using model::Model;

constexpr FeatureMapShape kSmallMap{.side = 6, .channels = 4};

// Row r has the label r % label_count, which activates that channel in every pixel.
Table make_feature_map_table(int row_count, int label_count, int seed) {
  std::mt19937 random(seed);
  std::normal_distribution<float> noise(0, 0.1F);
  Table table;
  for (int row = 0; row < row_count; ++row) {
    std::vector<float> feature_map(kSmallMap.size());
    for (int i = 0; i < kSmallMap.size(); ++i) {
      feature_map[i] = noise(random) + (i % kSmallMap.channels == row % label_count ? 1.0F : 0.0F);
    }
    table.push_back({feature_map, {make_label_name(row % label_count)}});
  }
  return table;
}

RowReader make_single_row_reader(const Table& table) {
  return [&table](const auto& consume) {
    for (const TrainingRow& row : table) consume({&row, 1});
  };
}

Model train_on_feature_maps(const Table& table, const TrainOptions& options) {
  const FeatureSpec spec{.backbone = "r:stage4/map", .weights_sha256 = "0", .map = kSmallMap};
  return train_from_rows(make_single_row_reader(table), spec, options, {}).model;
}

class EveryEncoder : public testing::TestWithParam<std::pair<const char*, const char*>> {
 protected:
  TrainOptions options_ = parse_train_options(GetParam().second, parse_method(GetParam().first));
};

INSTANTIATE_TEST_SUITE_P(
    Encoders, EveryEncoder,
    testing::Values(std::pair("mean_vector", R"({"atoms": 16, "sparsity": 2})"),
                    std::pair("autoencoder", R"({"kernels": 24, "patch": 2, "dropout": 0.2})"),
                    std::pair("autoencoder",
                              R"({"kernels": 24, "patch": 2, "activation": "sigmoid"})")));

TEST_P(EveryEncoder, IsIndependentOfRowOrderAndThreadCount) {
  Table table = make_feature_map_table(30, 3, 1);
  const Model model = train_on_feature_maps(table, options_);
  const Model parsed = Model::parse(model.serialize());
  EXPECT_EQ(parsed.compute_scores(table[0].features), model.compute_scores(table[0].features));
  EXPECT_EQ(evaluate(parsed, make_feature_map_table(30, 3, 2), std::nullopt).f1, 1);

  std::ranges::shuffle(table, std::mt19937(1));
  const tbb::global_control one_thread(tbb::global_control::max_allowed_parallelism, 1);
  EXPECT_EQ(train_on_feature_maps(table, options_).serialize(), model.serialize());
}

TEST_P(EveryEncoder, BlankImagesGiveAValidModel) {
  const Table blank(2, {std::vector<float>(kSmallMap.size(), 1), {"blank"}});
  EXPECT_EQ(Model::parse(train_on_feature_maps(blank, options_).serialize()).get_vocabulary(),
            Strings{"blank"});
}

TEST_P(EveryEncoder, EveryTensorShapeIsValidated) {
  expect_shapes_are_validated(train_on_feature_maps(make_feature_map_table(6, 3, 1), options_));
}

TEST(PatchReservoir, IsBoundedAndUniformOverFeatureMaps) {
  PatchReservoir reservoir({kSmallMap}, 600, 0);
  for (int label = 0; label < 2; ++label) {
    for (const TrainingRow& row : make_feature_map_table(200, 2, 1)) {
      if (row.labels[0] == make_label_name(label)) reservoir.add(row.features);
    }
  }
  const Matrix patches = std::move(reservoir).finish();
  EXPECT_EQ(patches.get_row_count(), 600);
  EXPECT_NEAR(compute_mean_patch(patches)[0], 0.5, 0.07);
}

TEST(DictionaryLearning, RecoversMostOfTheGeneratingAtoms) {
  constexpr size_t kAtomCount = 32;
  std::mt19937 random(1);
  std::normal_distribution<float> normal;
  Matrix descriptors(1500, kAtomCount);
  for (size_t row = 0; row < descriptors.get_row_count(); ++row) {
    for (int term = 0; term < 3; ++term) descriptors[row][random() % kAtomCount] += normal(random);
    normalize_l2(descriptors[row]);
  }
  const model::Dictionary dictionary = learn_dictionary(descriptors, kAtomCount, 3, {});
  const auto is_axis = [](float value) { return std::abs(value) > 0.99F; };
  const std::span initial_atoms = descriptors.get_values().first(kAtomCount * kAtomCount);
  EXPECT_LT(std::ranges::count_if(initial_atoms, is_axis), kAtomCount / 4);
  EXPECT_GT(std::ranges::count_if(dictionary.get_atoms().get_values(), is_axis), kAtomCount / 2);
}

TEST(SparseAutoencoder, GradientsMatchAutograd) {
  at::manual_seed(1);
  const at::Tensor batch = at::randn({20, 5});
  const at::Tensor mask = at::rand({20, 8}).gt(0.5).mul(2.0);
  for (const bool is_relu : {true, false}) {
    AutoencoderWeights weights{at::randn({8, 5}), at::randn({8}), at::randn({8, 5}),
                               at::randn({5})};
    const AutoencoderWeights gradients =
        compute_autoencoder_gradients(weights, batch, mask, is_relu);

    for (at::Tensor& tensor : weights) tensor.requires_grad_();
    const auto& [w, b, v, c] = weights;
    const at::Tensor preactivations = batch.mm(w.t()).add(b);
    const at::Tensor hidden = is_relu ? preactivations.relu() : preactivations.sigmoid();
    const at::Tensor mean = hidden.mean(0);
    const at::Tensor cross_entropy =
        mean.log().mul(-kTargetActivation).sub(mean.neg().log1p(), 1 - kTargetActivation);
    const at::Tensor error = hidden.mul(mask).mm(v).add(c).sub(batch);
    error.square()
        .sum(1)
        .mean()
        .div(2)
        .add(w.square().sum().add(v.square().sum()), kAutoencoderDecay / 2)
        .add(is_relu ? mean.sum().mul(kActivationWeight)
                     : cross_entropy.sum().mul(kDivergenceWeight))
        .backward();
    for (size_t i = 0; i < weights.size(); ++i) {
      EXPECT_TRUE(at::allclose(gradients[i], weights[i].grad(), 1e-4, 1e-4)) << is_relu << i;
    }
  }
}

TEST(SparseAutoencoder, ReconstructsItsInputWithSparseActivations) {
  at::manual_seed(1);
  const at::Tensor inputs = at::randn({16'000, 6});
  const auto [w, b, v, c] = fit_autoencoder(inputs, {.unit_count = 32}, {});
  const at::Tensor hidden = model::compute_activations(inputs, w, b, /*is_relu=*/true);
  EXPECT_LT(hidden.mm(v).add(c).sub(inputs).square().mean().item<float>(), 0.1);
  EXPECT_LT(hidden.sign().mean().item<float>(), 0.35);
}

TEST(SparseAutoencoder, WhiteningIsSymmetricAndDecorrelates) {
  at::manual_seed(1);
  const at::Tensor inputs = at::randn({500, 4}).mm(at::randn({4, 4}));
  const at::Tensor whitening = compute_zca_whitening(inputs, 1e-7);
  const at::Tensor whitened = inputs.mm(whitening);
  EXPECT_TRUE(at::allclose(whitened.t().mm(whitened).div(500), at::eye(4), 0, 1e-2));
  EXPECT_TRUE(at::allclose(whitening, whitening.t(), 1e-5, 1e-5));
}

TEST(MeanVectorExtension, AddsALabelAndKeepsTheOtherMeans) {
  const Model base = train_on_feature_maps(make_feature_map_table(30, 3, 1),
                                           {.method = "mean_vector", .mean_vector = {.atoms = 32}});
  Table new_rows = make_feature_map_table(40, 4, 2);
  std::erase_if(new_rows,
                [](const TrainingRow& row) { return row.labels[0] != make_label_name(3); });
  new_rows.push_back({make_feature_map_table(1, 1, 3)[0].features, {"LABEL 0", "rare"}});
  const TrainingResult result = extend_with_rows(make_single_row_reader(new_rows), base, 2);
  const Model model = Model::parse(result.model.serialize());

  EXPECT_EQ(model.get_vocabulary(), (Strings{"label 0", "label 1", "label 2", "label 3"}));
  EXPECT_EQ(result.omitted_labels, Strings{"rare"});
  const model::TensorMap tensors = model.get_head().save().tensors;
  EXPECT_TRUE(std::ranges::equal(tensors.at("head.counts")[0], std::array{11.F, 10.F, 10.F, 10.F}));
  EXPECT_TRUE(std::ranges::equal(tensors.at("head.sums")[1],
                                 base.get_head().save().tensors["head.sums"][1]));
  EXPECT_EQ(evaluate(model, make_feature_map_table(40, 4, 4), 1).f1, 1);
}

TEST(MeanVectorExtension, RejectsAnotherHeadType) {
  const Table table = make_single_label_table(6, 3, 1);
  const Model model = train(table);
  EXPECT_TRUE(
      fails_with([&] { extend_with_rows(make_single_row_reader(table), model, 1); }, "22P03"));
}

}  // namespace
}  // namespace pga::train
