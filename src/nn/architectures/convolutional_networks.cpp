// Tensor names are those of timm and torchvision.

#include "nn/architectures/architectures.h"

namespace pga::nn {

// Krizhevsky 2014, "One weird trick for parallelizing convolutional neural networks".
void build_alexnet(WeightReader& weights, const Manifest& /*manifest*/, Network& network) {
  const auto read_with_relu = [&](const std::string& name, int stride, int padding) {
    return weights.read_convolution(name, stride, padding, Activation::kRelu);
  };
  const MaxPool pool{.padding = 0};

  auto& layers = network.layers;
  network.allows_bfloat16_stem = true;
  layers.insert(layers.end(), {read_with_relu("features.0", 4, 2), pool});
  network.mark_stage_end(1);
  layers.insert(layers.end(), {read_with_relu("features.3", 1, 2), pool});
  network.mark_stage_end(2);
  layers.insert(layers.end(),
                {read_with_relu("features.6", 1, 1), read_with_relu("features.8", 1, 1)});
  network.mark_stage_end(3);
  layers.insert(layers.end(), {read_with_relu("features.10", 1, 1), pool});
  network.mark_stage_end(4);

  constexpr int kLastMapSide = 6;
  Convolution fc6 = read_with_relu("classifier.1", 1, 0);
  fc6.weight = fc6.weight.view({fc6.weight.size(0), -1, kLastMapSide, kLastMapSide});
  layers.emplace_back(fc6);
  network.mark_trunk_end();
  layers.emplace_back(read_with_relu("classifier.4", 1, 0));
  weights.check_all_read({"classifier.6."});
}

// Liu et al. 2022, "A ConvNet for the 2020s".
void build_convnext(WeightReader& weights, const Manifest& /*manifest*/, Network& network) {
  auto& layers = network.layers;
  layers.emplace_back(weights.read_convolution("stem.0", 4));
  layers.emplace_back(weights.read_layer_norm("stem.1"));
  for (int stage = 0; stage < 4; ++stage) {
    const std::string prefix = "stages." + std::to_string(stage);
    if (stage > 0) {
      layers.emplace_back(weights.read_layer_norm(prefix + ".downsample.0"));
      layers.emplace_back(weights.read_convolution(prefix + ".downsample.1", 2));
    }
    for (int index = 0;; ++index) {
      const std::string name = prefix + ".blocks." + std::to_string(index);
      if (!weights.contains(name + ".gamma")) break;
      ConvNextBlock block{weights.read_convolution(name + ".conv_dw", 1, 3),
                          weights.read_layer_norm(name + ".norm"),
                          weights.read_convolution(name + ".mlp.fc1", 1, 0, Activation::kGelu),
                          weights.read_convolution(name + ".mlp.fc2")};
      fold_output_scales(block.project, weights.read_tensor(name + ".gamma"));
      network.mark_trunk_end();
      layers.emplace_back(std::move(block));
    }
    network.mark_stage_end(stage + 1);
  }
  layers.emplace_back(AveragePool{});
  layers.emplace_back(weights.read_layer_norm("head.norm"));
  weights.check_all_read({"head.fc."});
}

// He et al. 2016, "Deep Residual Learning for Image Recognition". A bottleneck block has its stride
// in the middle convolution, as in torchvision.
void build_resnet(WeightReader& weights, const Manifest& /*manifest*/, Network& network) {
  // Reads a convolution, and folds the batch norm that follows it into its weights.
  const auto read_folded = [&](const std::string& name, const std::string& batch_norm, int stride,
                               Activation activation = Activation::kRelu) {
    constexpr double kEpsilon = 1e-5;
    const auto read_batch_norm = [&](const char* suffix) {
      return weights.read_tensor(batch_norm + suffix);
    };
    const at::Tensor weight = weights.read_tensor(name + ".weight");
    Convolution folded{weight, read_batch_norm(".running_mean").neg(), stride,
                       static_cast<int>(weight.size(2) / 2), activation};
    fold_output_scales(
        folded,
        read_batch_norm(".running_var").add(kEpsilon).rsqrt().mul(read_batch_norm(".weight")));
    folded.bias = folded.bias.add(read_batch_norm(".bias"));
    return folded;
  };

  auto& layers = network.layers;
  network.allows_bfloat16_stem = true;
  layers.emplace_back(read_folded("conv1", "bn1", 2));
  layers.emplace_back(MaxPool{});
  for (int stage = 1; stage <= 4; ++stage) {
    for (int index = 0;; ++index) {
      const std::string name = "layer" + std::to_string(stage) + "." + std::to_string(index);
      if (!weights.contains(name + ".conv1.weight")) break;
      const int stride = stage > 1 && index == 0 ? 2 : 1;
      const bool is_bottleneck = weights.contains(name + ".conv3.weight");
      ResidualBlock block{
          {read_folded(name + ".conv1", name + ".bn1", is_bottleneck ? 1 : stride),
           read_folded(name + ".conv2", name + ".bn2", is_bottleneck ? stride : 1)}};
      if (is_bottleneck) block.path.push_back(read_folded(name + ".conv3", name + ".bn3", 1));
      if (weights.contains(name + ".downsample.0.weight")) {
        block.shortcut =
            read_folded(name + ".downsample.0", name + ".downsample.1", stride, Activation::kNone);
      }
      network.mark_trunk_end();
      layers.emplace_back(std::move(block));
      // With its first stage in int8, ResNet-50's cosine similarity to float32 would be 0.98. The
      // next block would cause a quarter of the remaining error.
      if (stage == 1 || (stage == 2 && index == 0 && is_bottleneck))
        network.unquantized_layer_count = layers.size();
    }
    network.mark_stage_end(stage);
    if (stage == 2) network.int16_unquantized_layer_count = layers.size();
  }
  layers.emplace_back(AveragePool{});
  weights.check_all_read({"fc."});
}

}  // namespace pga::nn
