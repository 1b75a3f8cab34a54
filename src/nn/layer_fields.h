#pragma once

#include <type_traits>

#include "nn/network.h"

namespace pga::nn {

// Calls visit(field) for each tensor, int and Activation of a layer or sublayer. A vector or an
// optional is visited before its contents, so that `visit` can resize it. Model files store the
// fields in this order.
template <typename Part>
void for_each_field(Part& part, const auto& visit) {
  const auto visit_all = [&](auto&... parts) { (for_each_field(parts, visit), ...); };
  if constexpr (std::is_same_v<Part, Layer>) {
    std::visit(visit_all, part);
  } else if constexpr (std::is_same_v<Part, Convolution>) {
    visit_all(part.weight, part.bias, part.stride, part.padding, part.activation);
  } else if constexpr (std::is_same_v<Part, LayerNorm>) {
    visit_all(part.weight, part.bias);
  } else if constexpr (std::is_same_v<Part, MaxPool>) {
    visit_all(part.padding);
  } else if constexpr (std::is_same_v<Part, ConvNextBlock>) {
    visit_all(part.depthwise, part.norm, part.expand, part.project);
  } else if constexpr (std::is_same_v<Part, ResidualBlock>) {
    visit(part.path);
    for (Convolution& layer : part.path) visit_all(layer);
    visit(part.shortcut);
    if (part.shortcut) visit_all(*part.shortcut);
  } else if constexpr (std::is_same_v<Part, PositionEmbedding>) {
    visit_all(part.table, part.class_token);
  } else if constexpr (std::is_same_v<Part, Attention> || std::is_same_v<Part, FeedForward>) {
    visit_all(part.norm, part.expand, part.project);
  } else if constexpr (std::is_same_v<Part, AttentionPool>) {
    visit_all(part.probes, part.values);
  } else if constexpr (!std::is_empty_v<Part>) {
    visit(part);
  }
}

// Calls visit(tensor) for each defined tensor of the layer.
void for_each_tensor(Layer& layer, const auto& visit) {
  for_each_field(layer, [&]<typename Field>(Field& field) {
    if constexpr (std::is_same_v<Field, at::Tensor>) {
      if (field.defined()) visit(field);
    }
  });
}

}  // namespace pga::nn
