#include "gpu/random_networks.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/rand.h>
#include <ATen/ops/randn.h>

#include <cmath>

// Tensor names are timm's, so that the builders in nn/architectures can read them.
namespace pga::gpu {
namespace {

class RandomWeights {
 public:
  void add_convolution(const std::string& name, int outputs, int inputs, int side) {
    file_.tensors[name + ".weight"] =
        at::randn({outputs, inputs, side, side}) / std::sqrt(inputs * side * side);
    file_.tensors[name + ".bias"] = at::randn({outputs}) / 10;
  }

  void add_scale(const std::string& name, int width) {
    file_.tensors[name] = at::rand({width}) + 0.5;
  }

  // For a layer norm or a batch norm.
  void add_norm(const std::string& name, int width) {
    for (const char* suffix : {".weight", ".running_var"}) add_scale(name + suffix, width);
    for (const char* suffix : {".bias", ".running_mean"}) {
      file_.tensors[name + suffix] = at::randn({width}) / 10;
    }
  }

  void add_linear(const std::string& name, int outputs, int inputs) {
    add_convolution(name, outputs, inputs, 1);
    file_.tensors[name + ".weight"] = file_.tensors[name + ".weight"].flatten(1);
  }

  void add_layer_norm(const std::string& name, int width) {
    add_scale(name + ".weight", width);
    file_.tensors[name + ".bias"] = at::randn({width}) / 10;
  }

  void add_tokens(const std::string& name, int count, int width) {
    file_.tensors[name] = at::randn({1, count, width}) / 10;
  }

  nn::Network build(const std::string& architecture, int input_size, int head_count = 0) const {
    return nn::build_network({.architecture = architecture,
                              .input_size = input_size,
                              .mean = {0.485F, 0.456F, 0.406F},
                              .standard_deviation = {0.229F, 0.224F, 0.225F},
                              .head_count = head_count},
                             file_);
  }

 private:
  Safetensors file_;
};

}  // namespace

nn::Network make_random_convnext(int input_size, int width, int depth) {
  RandomWeights weights;
  weights.add_convolution("stem.0", width, 3, 4);
  weights.add_norm("stem.1", width);
  for (int stage = 0; stage < 4; ++stage) {
    const std::string prefix = "stages." + std::to_string(stage);
    if (stage > 0) {
      weights.add_norm(prefix + ".downsample.0", width);
      weights.add_convolution(prefix + ".downsample.1", 2 * width, width, 2);
      width *= 2;
    }
    for (int index = 0; index < (stage == 2 ? 3 * depth : depth); ++index) {
      const std::string name = prefix + ".blocks." + std::to_string(index);
      weights.add_convolution(name + ".conv_dw", width, 1, 7);
      weights.add_norm(name + ".norm", width);
      weights.add_convolution(name + ".mlp.fc1", 4 * width, width, 1);
      weights.add_convolution(name + ".mlp.fc2", width, 4 * width, 1);
      weights.add_scale(name + ".gamma", width);
    }
  }
  weights.add_norm("head.norm", width);
  return weights.build("convnext", input_size);
}

nn::Network make_random_resnet(int input_size, int width, int depth) {
  RandomWeights weights;
  weights.add_convolution("conv1", width, 3, 7);
  weights.add_norm("bn1", width);
  for (int stage = 1; stage <= 4; ++stage) {
    for (int index = 0; index < depth; ++index) {
      const std::string name = "layer" + std::to_string(stage) + "." + std::to_string(index);
      const int inputs = width;
      if (stage > 1 && index == 0) {
        width *= 2;
        weights.add_convolution(name + ".downsample.0", width, inputs, 1);
        weights.add_norm(name + ".downsample.1", width);
      }
      weights.add_convolution(name + ".conv1", width, inputs, 3);
      weights.add_convolution(name + ".conv2", width, width, 3);
      for (const char* norm : {".bn1", ".bn2"}) weights.add_norm(name + norm, width);
    }
  }
  return weights.build("resnet", input_size);
}

nn::Network make_random_dinov2(int input_size, int width, int depth) {
  RandomWeights weights;
  weights.add_convolution("embeddings.patch_embeddings.projection", width, 3, 14);
  weights.add_tokens("embeddings.cls_token", 1, width);
  weights.add_tokens("embeddings.position_embeddings", 1 + 8 * 8, width);
  for (int index = 0; index < depth; ++index) {
    const std::string name = "encoder.layer." + std::to_string(index);
    for (const char* suffix :
         {"attention.query", "attention.key", "attention.value", "output.dense"}) {
      weights.add_linear(name + ".attention." + suffix, width, width);
    }
    weights.add_linear(name + ".mlp.fc1", 4 * width, width);
    weights.add_linear(name + ".mlp.fc2", width, 4 * width);
    for (const char* norm : {".norm1", ".norm2"}) weights.add_layer_norm(name + norm, width);
  }
  weights.add_layer_norm("layernorm", width);
  return weights.build("dinov2", input_size, width / nn::kHeadDimension);
}

}  // namespace pga::gpu
