#pragma once

// Layers with random weights.

#include <ATen/ops/randn.h>

#include "nn/network.h"

namespace pga::nn {

inline Convolution make_random_convolution(int outputs, int inputs, int side = 1,
                                           Activation activation = Activation::kNone) {
  return {at::randn({outputs, inputs, side, side}).div(std::sqrt(inputs * side * side)),
          at::randn({outputs}).div(10), side, 0, activation};
}

inline LayerNorm make_random_norm(int width) {
  return {at::randn({width}).div(10).add(1), at::randn({width}).div(10)};
}

inline Attention make_random_attention(int width) {
  return {make_random_norm(width), make_random_convolution(3 * width, width),
          make_random_convolution(width, width)};
}

inline FeedForward make_random_feed_forward(int width) {
  return {make_random_norm(width), make_random_convolution(2 * width, width, 1, Activation::kGelu),
          make_random_convolution(width, 2 * width)};
}

}  // namespace pga::nn
