#pragma once

#include <memory>

#include "spec/manifest.h"
#include "tensor/safetensors.h"

namespace pga::nn {

// Hashes the file at manifest.weights_path, whatever the manifest's own checksum is.
std::string compute_weights_sha256(const Manifest& manifest);

// Returns the tokenizer's file, verified against the manifest's checksum.
std::string read_tokenizer(const Manifest& manifest);

// A backbone's weights, memory-mapped and verified against the manifest's checksum. A tensor uses
// no memory until it is read.
class MappedWeights {
 public:
  explicit MappedWeights(const Manifest& manifest);

  // The tensors are views that are valid for the lifetime of this object.
  const Safetensors& get_tensors() const { return tensors_; }

 private:
  std::shared_ptr<void> mapping_;
  Safetensors tensors_;
};

}  // namespace pga::nn
