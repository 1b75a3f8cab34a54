#pragma once

// Converts a network's layers to the CPU's building blocks, each with its own copy of its weights.

#include <functional>
#include <memory>
#include <vector>

#include "nn/cpu/gemm/gemm.h"
#include "nn/network.h"

namespace pga::nn {

std::vector<float> copy_to_vector(const at::Tensor& tensor);

// Normalizes [count, channels] in place.
using LayerNormFunction = std::function<void(float* pixels, int count)>;
LayerNormFunction make_layer_norm(const LayerNorm& layer);

// Creates a network's GEMMs in execution order, so that each can prefetch the weights of the next.
class GemmChain {
 public:
  // Applies to the GEMMs that are appended from now on.
  void set_config(GemmConfig config) { config_ = config; }
  Precision get_precision() const { return config_.precision; }

  // `rows` is the number of output pixels in a tile.
  std::shared_ptr<Gemm> append(const Convolution& layer, int rows);

 private:
  GemmConfig config_;
  std::shared_ptr<Gemm> last_;
};

}  // namespace pga::nn
