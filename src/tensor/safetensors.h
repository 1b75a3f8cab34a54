#pragma once

// The safetensors format: a JSON header, then raw little-endian tensors. It contains no code.

#include <ATen/core/Tensor.h>

#include <map>
#include <string>
#include <string_view>

namespace pga {

struct Safetensors {
  std::map<std::string, at::Tensor> tensors;
  std::map<std::string, std::string> metadata;

  // The tensors are views of `bytes`, possibly unaligned: clone those that must outlive it.
  // Malformed input throws an Error of SQLSTATE class 22.
  static Safetensors parse(std::string_view bytes);

  // Deterministic: equal contents give equal bytes.
  std::string serialize() const;

  bool contains(const std::string& name) const { return tensors.contains(name); }
  const at::Tensor& at(const std::string& name) const;
};

}  // namespace pga
