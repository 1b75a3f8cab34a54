#pragma once

// Networks with random weights, which need no file.

#include "nn/network.h"

namespace pga::gpu {

// ConvNeXt-Tiny has a width of 96 and a depth of 3, ResNet-18 64 and 2, and DINOv2-Small 384
// and 12.
nn::Network make_random_convnext(int input_size, int width, int depth);
nn::Network make_random_resnet(int input_size, int width, int depth);
nn::Network make_random_dinov2(int input_size, int width, int depth);

}  // namespace pga::gpu
