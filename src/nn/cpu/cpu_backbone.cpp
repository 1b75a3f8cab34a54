#include "nn/cpu/cpu_backbone.h"

#include <algorithm>
#include <functional>

#include "common/error.h"
#include "nn/cpu/gemm/im2col.h"
#include "nn/cpu/kernels/layer_kernels.h"
#include "nn/cpu/transformer_layers.h"
#include "nn/shape_inference.h"
#include "nn/weights.h"
#include "tensor/aligned_buffer.h"
#include "tensor/parallel.h"

namespace pga::nn {
namespace {

// Enough to amortize loading a layer's weights, and few enough to stay in the L2 cache.
constexpr int kTilePixels = 112;

// The layout of a batch of feature maps, [image, side, side, channels], in one of the buffers.
struct MapLayout {
  int buffer = 0;
  int side = 0;
  int channels = 0;
  int token_rows = 0;  // A transformer's tokens with their padding, which form a single tile.

  ptrdiff_t get_row_size() const { return side * channels; }
  ptrdiff_t get_image_size() const { return side / get_tile_rows() * get_tile_size(); }
  int get_tile_rows() const {
    if (token_rows > 0) return side;
    int rows = std::clamp(kTilePixels / side, 1, side);
    while (side % rows != 0) --rows;
    return rows == 1 && side * side <= 2 * kTilePixels ? side : rows;
  }
  int get_tile_pixels() const { return token_rows > 0 ? token_rows : get_tile_rows() * side; }
  ptrdiff_t get_tile_size() const { return get_tile_pixels() * channels; }
};

// A residual block's input and shortcut, and the input and output of a convolution on its path.
constexpr int kBufferCount = 4;

// Computes, from one image's input map, the output tile that starts at row `y`.
using TileFunction = std::function<void(const float* map, int y, float* tile)>;

struct CpuStep {
  MapLayout input;
  MapLayout output;
  std::function<void(const float* input, int image_count, float* output, const YieldCallback&)> run;
};

CpuStep make_tiled_step(MapLayout in, MapLayout out, TileFunction compute) {
  return {in, out,
          [in, out, compute = std::move(compute)](const float* input, int image_count,
                                                  float* output, const YieldCallback& yield) {
            const int tiles_per_image = out.side / out.get_tile_rows();
            parallel_for(image_count * tiles_per_image, [&](int tile) {
              if (yield) yield();
              compute(input + tile / tiles_per_image * in.get_image_size(),
                      tile % tiles_per_image * out.get_tile_rows(),
                      output + tile * out.get_tile_size());
            });
          }};
}

// A fully connected layer is bound by loading its weights, so the whole batch is one GEMM.
CpuStep make_fully_connected_step(MapLayout in, MapLayout out, std::shared_ptr<Gemm> gemm) {
  return {in, out,
          [gemm = std::move(gemm)](const float* input, int image_count, float* output,
                                   const YieldCallback& yield) {
            if (yield) yield();
            thread_local GemmInput gemm_input;
            gemm->reshape_input(gemm_input, image_count);
            gemm_input.set_rows(0, image_count, input);
            gemm->run(gemm_input, nullptr, output);
          }};
}

// Compiles layers to steps, and assigns their feature maps to buffers.
class ExecutionPlanner {
 public:
  explicit ExecutionPlanner(MapLayout input)
      : current_(input), shape_{input.side, input.channels} {}

  void add_layer(const Layer& layer, GemmConfig config) {
    gemms_.set_config(config);
    shape_ = infer_output_shape({&layer, 1}, shape_);
    std::visit(*this, layer);
  }

  MapLayout get_output() const { return current_; }
  std::vector<CpuStep> release_steps() { return std::move(steps_); }

  void operator()(const Convolution& layer) {
    current_ = add_convolution(layer, current_, find_free_buffer({current_}), false);
  }

  void operator()(const LayerNorm& layer) {
    add_tiled_step(current_,
                   [normalize = make_layer_norm(layer), pixel_count = current_.get_tile_pixels()](
                       const float*, int, float* tile) { normalize(tile, pixel_count); });
  }

  void operator()(const MaxPool& pool) {
    const MapLayout in = current_;
    const MapLayout out{find_free_buffer({in}), shape_.side, in.channels};
    add_tiled_step(out, [in, out, pool](const float* map, int y, float* tile) {
      for (int row = 0; row < out.get_tile_rows(); ++row) {
        compute_max_pool_row(map, in.side, in.channels, pool.padding, y + row,
                             tile + row * out.get_row_size());
      }
    });
  }

  void operator()(const AveragePool&) {
    const MapLayout in = current_;
    add_tiled_step({find_free_buffer({in}), 1, in.channels},
                   [in](const float* map, int, float* mean) { average_pixels(map, in, mean); });
  }

  void operator()(const ConvNextBlock& block) {
    constexpr int kSize = kDepthwiseKernelSize;
    const MapLayout layout = current_;
    if (block.depthwise.weight.size(2) != kSize || layout.side % kSize != 0) {
      throw Error(sqlstate::kFeatureNotSupported,
                  "ConvNeXt needs 7 x 7 filters and an input size that is a multiple of 224");
    }
    const auto expand = gemms_.append(block.expand, layout.get_tile_pixels());
    add_tiled_step(
        {find_free_buffer({layout}), layout.side, layout.channels},
        [layout,
         weights = copy_to_vector(
             block.depthwise.weight.reshape({-1, kChannelMultiple, kSize * kSize}).transpose(1, 2)),
         bias = copy_to_vector(block.depthwise.bias), normalize = make_layer_norm(block.norm),
         expand, project = gemms_.append(block.project, layout.get_tile_pixels())](
            const float* map, int y, float* tile) {
          thread_local GemmInput thread_normalized;
          thread_local GemmInput hidden;
          // The threads of parallel_for must write to this thread's instance, not their own.
          GemmInput& normalized = thread_normalized;
          expand->reshape_input(normalized);
          project->reshape_input(hidden);
          const DepthwiseTile depthwise{.map = map,
                                        .side = layout.side,
                                        .channels = layout.channels,
                                        .first_row = y,
                                        .rows = layout.get_tile_rows(),
                                        .weights = weights.data(),
                                        .bias = bias.data(),
                                        .output = tile};
          const int width = get_block_width(layout.channels);
          parallel_for(layout.channels / width,
                       [&](int i) { convolve_depthwise(depthwise, i * width, (i + 1) * width); });
          parallel_for(layout.get_tile_rows(), [&](int row) {
            float* const pixels = tile + row * layout.get_row_size();
            normalize(pixels, layout.side);
            normalized.set_rows(row * layout.side, layout.side, pixels);
          });
          expand->run(normalized, hidden);
          project->run(hidden, map + y * layout.get_row_size(), tile);
        });
  }

  void operator()(const ResidualBlock& block) {
    const MapLayout input = current_;
    const MapLayout sum =
        block.shortcut ? add_convolution(*block.shortcut, input, find_free_buffer({input}), false)
                       : input;
    MapLayout hidden = input;
    for (size_t i = 0; i + 1 < block.path.size(); ++i) {
      hidden =
          add_convolution(block.path[i], hidden, find_free_buffer({input, sum, hidden}), false);
    }
    current_ = add_convolution(block.path.back(), hidden, sum.buffer, true);
  }

  void operator()(const PositionEmbedding& layer) {
    const TokenTiling tiling(shape_);
    add_token_step(
        {find_free_buffer({current_}), shape_.side, shape_.channels, tiling.count_padded_rows()},
        make_position_embedding(layer, tiling));
  }

  void operator()(const Attention& block) {
    add_token_step(current_, make_attention(block, TokenTiling(shape_), gemms_));
  }

  void operator()(const FeedForward& block) {
    add_token_step(current_, make_feed_forward(block, TokenTiling(shape_), gemms_));
  }

  void operator()(const AttentionPool& pool) {
    add_token_step({find_free_buffer({current_}), 1, shape_.channels},
                   make_attention_pool(pool, TokenTiling({current_.side, current_.channels})));
  }

  // The token stays after the map, where later layers treat it as padding.
  void operator()(const DropClassToken&) {}

  void operator()(const ClassAndAveragePool&) {
    const MapLayout in = current_;
    add_tiled_step({find_free_buffer({in}), 1, shape_.channels},
                   [in](const float* map, int, float* row) {
                     std::copy_n(map + in.side * in.get_row_size(), in.channels, row);
                     average_pixels(map, in, row + in.channels);
                   });
  }

 private:
  static int find_free_buffer(std::initializer_list<MapLayout> in_use) {
    int buffer = 0;
    while (std::ranges::contains(in_use, buffer, &MapLayout::buffer)) ++buffer;
    return buffer;
  }

  static void average_pixels(const float* map, MapLayout layout, float* mean) {
    const float weight = 1 / static_cast<float>(layout.side * layout.side);
    std::fill_n(mean, layout.channels, 0.0F);
    for (int i = 0; i < layout.side * layout.side; ++i, map += layout.channels) {
      for (int c = 0; c < layout.channels; ++c) mean[c] += map[c] * weight;
    }
  }

  // With `accumulate`, the output is added to what `buffer` holds.
  MapLayout add_convolution(const Convolution& layer, MapLayout input, int buffer,
                            bool accumulate) {
    const int kernel_size = static_cast<int>(layer.weight.size(2));
    const Im2col im2col{{input.side, input.channels}, kernel_size, layer.stride, layer.padding};
    const MapLayout output{buffer, im2col.get_output_side(),
                           static_cast<int>(layer.weight.size(0))};
    const auto gemm = gemms_.append(layer, output.get_tile_pixels());
    const bool is_fully_connected =
        layer.padding == 0 && input.get_image_size() == kernel_size * kernel_size * input.channels;
    if (is_fully_connected && !accumulate) {
      steps_.push_back(make_fully_connected_step(input, output, gemm));
      return output;
    }
    steps_.push_back(make_tiled_step(input, output,
                                     [im2col, accumulate, gemm, rows = output.get_tile_rows()](
                                         const float* map, int y, float* tile) {
                                       thread_local GemmInput patches;
                                       gemm->reshape_input(patches);
                                       im2col.gather_patches(map, y, rows, patches);
                                       gemm->run(patches, accumulate ? tile : nullptr, tile);
                                     }));
    return output;
  }

  void add_tiled_step(MapLayout output, TileFunction compute) {
    steps_.push_back(make_tiled_step(current_, output, std::move(compute)));
    current_ = output;
  }

  void add_token_step(MapLayout output, TokenFunction compute) {
    add_tiled_step(output, [compute = std::move(compute)](const float* map, int, float* tile) {
      compute(map, tile);
    });
  }

  MapLayout current_;
  FeatureMapShape shape_;  // The output shape of the layer that is being added.
  GemmChain gemms_;
  std::vector<CpuStep> steps_;
};

// Returns `requested`, or a floating-point fallback for a layer that it would degrade too much.
GemmConfig select_layer_config(const Network& network, size_t layer_index, GemmConfig requested) {
  if (requested.precision == Precision::kFloat32) return requested;
  const size_t unquantized_count = requested.microkernel == MicrokernelType::kInt16Accumulation
                                       ? network.int16_unquantized_layer_count
                                       : network.unquantized_layer_count;
  const bool is_stem = layer_index == 0;
  if (!is_stem && layer_index >= unquantized_count) return requested;
  const bool use_bfloat16 = cpu_has_bfloat16() && (!is_stem || network.allows_bfloat16_stem);
  return select_gemm_config(use_bfloat16 ? Precision::kBfloat16 : Precision::kFloat32);
}

class CpuBackbone : public Backbone {
 public:
  CpuBackbone(const Network& network, GemmConfig config)
      : Backbone(network.input_size, network.feature_count) {
    for (int x = 0; x < network.input_size; ++x) {
      scale_.append_range(network.scale);
      offset_.append_range(network.offset);
    }
    ExecutionPlanner planner({0, network.input_size, 3});
    for (size_t i = 0; i < network.layers.size(); ++i) {
      planner.add_layer(network.layers[i], select_layer_config(network, i, config));
    }
    output_ = planner.get_output();
    buffer_sizes_.at(output_.buffer) = output_.get_image_size();
    steps_ = planner.release_steps();
    for (const CpuStep& step : steps_) {
      for (const MapLayout& layout : {step.input, step.output}) {
        ptrdiff_t& size = buffer_sizes_.at(layout.buffer);
        size = std::max(size, layout.get_image_size());
      }
    }
  }

  void extract_features(std::span<const uint8_t> pixels, std::span<float> features,
                        const YieldCallback& yield) const override {
    const int image_count = static_cast<int>(pixels.size() / get_bytes_per_image());
    thread_local std::array<AlignedBuffer<float>, kBufferCount> storage;
    std::array<float*, kBufferCount> buffers{};
    for (int i = 0; i < kBufferCount; ++i)
      buffers[i] = storage[i].reserve(image_count * buffer_sizes_[i]);

    for (size_t i = 0; i < pixels.size(); i += scale_.size())
      normalize_row(&pixels[i], buffers[0] + i);
    for (const CpuStep& step : steps_) {
      step.run(buffers[step.input.buffer], image_count, buffers[step.output.buffer], yield);
    }
    for (ptrdiff_t i = 0; i < image_count; ++i) {
      std::copy_n(buffers[output_.buffer] + i * output_.get_image_size(), get_feature_count(),
                  &features[i * get_feature_count()]);
    }
  }

 private:
  void normalize_row(const uint8_t* pixels, float* row) const {
    const float* const scale = scale_.data();
    const float* const offset = offset_.data();
#pragma omp simd
    for (size_t i = 0; i < scale_.size(); ++i)
      row[i] = static_cast<float>(pixels[i]) * scale[i] + offset[i];
  }

  // Both are [input_size, RGB], repeated for a whole row so that normalize_row vectorizes.
  std::vector<float> scale_;
  std::vector<float> offset_;
  std::vector<CpuStep> steps_;
  MapLayout output_;
  std::array<ptrdiff_t, kBufferCount> buffer_sizes_{};  // In floats per image.
};

}  // namespace

Precision select_fastest_cpu_precision() {
  return cpu_has_fast_int8() ? Precision::kInt8 : Precision::kFloat32;
}

std::unique_ptr<Backbone> make_cpu_backbone(const Network& network, Precision precision) {
  return std::make_unique<CpuBackbone>(network, select_gemm_config(precision));
}

std::unique_ptr<Backbone> load_cpu_backbone(const Manifest& manifest, Precision precision,
                                            const BackboneSpec& spec) {
  const MappedWeights weights(manifest);
  return make_cpu_backbone(truncate_network(build_network(manifest, weights.get_tensors()), spec),
                           precision);
}

}  // namespace pga::nn
