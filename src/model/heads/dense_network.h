#pragma once

#include <span>
#include <vector>

#include "tensor/matrix.h"

namespace pga::model {

struct LinearLayer {
  Matrix weights;             // outputs x inputs
  std::vector<float> biases;  // One per output.
};

// Fully connected layers with ReLU between them, on centered, L2-normalized features.
struct DenseNetwork {
  std::vector<float> center;
  std::vector<LinearLayer> layers;

  // One margin per label, positive if the label applies. Deterministic and single-threaded.
  std::vector<float> compute_margins(std::span<const float> features) const;
};

}  // namespace pga::model
