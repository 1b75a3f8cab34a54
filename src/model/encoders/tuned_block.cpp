#include "model/encoders/tuned_block.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>

#include <algorithm>
#include <array>
#include <stdexcept>

#include "common/text.h"
#include "nn/layer_fields.h"
#include "nn/shape_inference.h"
#include "nn/torch_executor.h"
#include "tensor/compute_device.h"
#include "tensor/torch_interop.h"

namespace pga::model {
namespace {

// These limits bound the work per image.
constexpr int kMaxLayerCount = 4;
constexpr int kMaxInputSide = 40;
constexpr int kMaxLayoutValue = 16384;

std::string get_tuned_tensor_name(size_t index) {
  return format_text("tuned.{}", index);
}

class LayerWriter {
 public:
  explicit LayerWriter(TensorMap& tensors) : tensors_(tensors) {}

  void write_layers(LayerSequence layers) {
    write_field(layers.size());
    for (nn::Layer& layer : layers) {
      write_field(layer.index());
      for_each_field(layer, [&](const auto& field) { write_field(field); });
    }
    tensors_[TunedBlock::kLayoutTensor] = Matrix(layout_);
  }

 private:
  void write_field(std::integral auto value) { layout_.push_back(static_cast<float>(value)); }
  void write_field(nn::Activation activation) { write_field(static_cast<int>(activation)); }
  void write_field(const std::vector<nn::Convolution>& convolutions) {
    write_field(convolutions.size());
  }
  void write_field(const std::optional<nn::Convolution>& convolution) {
    write_field(convolution.has_value());
  }
  void write_field(const at::Tensor& tensor) {
    write_field(tensor.dim());
    for (const int64_t size : tensor.sizes()) write_field(size);
    tensors_[get_tuned_tensor_name(tensor_count_++)] =
        Matrix(get_tensor_values(tensor.contiguous()));
  }

  TensorMap& tensors_;
  std::vector<float> layout_;
  size_t tensor_count_ = 0;
};

template <size_t... kIndices>
nn::Layer make_empty_layer(int variant_index, std::index_sequence<kIndices...> /*indices*/) {
  return std::array{nn::Layer(std::in_place_index<kIndices>)...}.at(variant_index);
}

class LayerReader {
 public:
  explicit LayerReader(TensorMap& tensors)
      : tensors_(tensors), layout_(load_vector(tensors, TunedBlock::kLayoutTensor, std::nullopt)) {}

  LayerSequence read_layers() {
    constexpr int kLayerTypeCount = std::variant_size_v<nn::Layer>;
    LayerSequence layers(read_integer(1, kMaxLayerCount));
    for (nn::Layer& layer : layers) {
      layer = make_empty_layer(read_integer(0, kLayerTypeCount - 1),
                               std::make_index_sequence<kLayerTypeCount>());
      for_each_field(layer, [&](auto& field) { read_field(field); });
    }
    if (offset_ < layout_.size()) {
      throw_invalid_model(format_text(R"(tensor "{}" has {} values, expected {})",
                                      TunedBlock::kLayoutTensor, layout_.size(), offset_));
    }
    return layers;
  }

 private:
  int read_integer(int min, int max) {
    if (offset_ == layout_.size()) {
      throw_invalid_model(format_text(R"(tensor "{}" is truncated after {} values)",
                                      TunedBlock::kLayoutTensor, layout_.size()));
    }
    return to_checked_integer(layout_[offset_++], min, max, TunedBlock::kLayoutTensor);
  }

  void read_field(int& value) { value = read_integer(0, kMaxLayoutValue); }
  void read_field(nn::Activation& activation) {
    activation =
        static_cast<nn::Activation>(read_integer(0, static_cast<int>(nn::Activation::kGelu)));
  }
  void read_field(std::vector<nn::Convolution>& convolutions) {
    convolutions.resize(read_integer(1, kMaxLayerCount));
  }
  void read_field(std::optional<nn::Convolution>& convolution) {
    if (read_integer(0, 1) == 1) convolution.emplace();
  }
  void read_field(at::Tensor& tensor) {
    std::vector<int64_t> sizes(read_integer(1, 4));
    size_t value_count = 1;
    for (int64_t& size : sizes) {
      size = read_integer(1, kMaxLayoutValue);
      value_count *= size;
    }
    Matrix values = load_matrix(tensors_, get_tuned_tensor_name(tensor_count_++), 1, value_count);
    tensor = at::from_blob(values.get_values().data(), sizes).clone();
  }

  TensorMap& tensors_;
  std::vector<float> layout_;
  size_t offset_ = 0;
  size_t tensor_count_ = 0;
};

}  // namespace

at::Tensor run_layer_sequence(const LayerSequence& layers, FeatureMapShape input_shape,
                              const at::Tensor& feature_maps) {
  const int64_t height = input_shape.has_class_token ? 1 : input_shape.side;
  at::Tensor x = feature_maps.view({feature_maps.size(0), height, -1, input_shape.channels});
  for (const nn::Layer& layer : layers) x = run_layer(layer, x);
  return x.flatten(1);
}

TunedBlock::TunedBlock(LayerSequence layers, FeatureMapShape input_shape)
    : layers_(std::move(layers)),
      input_shape_(input_shape),
      code_size_(infer_output_shape(layers_, input_shape).size()) {
  for (nn::Layer& layer : layers_) layer = copy_layer(layer, at::kFloat);
}

std::unique_ptr<Encoder> TunedBlock::load(TensorMap& tensors, FeatureMapShape input_shape) {
  if (input_shape.side > kMaxInputSide) {
    throw_invalid_model(format_text("the fine-tuned block's input has side {}, expected at most {}",
                                    input_shape.side, kMaxInputSide));
  }
  try {
    return std::make_unique<TunedBlock>(LayerReader(tensors).read_layers(), input_shape);
  } catch (const std::invalid_argument& error) {
    throw_invalid_model(std::string("in the fine-tuned block, ") + error.what());
  }
}

std::vector<float> TunedBlock::encode(std::span<const float> feature_map) const {
  std::vector<float> code;
  run_single_threaded([&] {
    // An aligned copy, because the rounding of sums may depend on the alignment.
    const at::Tensor input = at::empty({1, std::ssize(feature_map)});
    std::ranges::copy(feature_map, input.data_ptr<float>());
    const at::Tensor output = run_layer_sequence(layers_, input_shape_, input);
    code.assign_range(get_tensor_values(output));
  });
  return code;
}

void TunedBlock::save(TensorMap& tensors) const {
  LayerWriter(tensors).write_layers(layers_);
}

}  // namespace pga::model
