#pragma once

// Transfers images to the GPU, as pixels or as JPEGs. Both functions work on the current stream,
// and return uint8 [image, side, side, RGB].

#include <ATen/core/Tensor.h>

#include "nn/gpu/gpu.h"
#include "nn/gpu/jpeg.h"

namespace pga::gpu {

at::Tensor upload_pixels(const Gpu& gpu, std::span<const uint8_t> pixels, int side);

// The device memory that decode_jpegs needs for one image.
size_t count_decoding_bytes(const Jpeg& jpeg, int side);

struct DecodedJpegs {
  at::Tensor images;    // Upright and resized.
  at::Tensor is_valid;  // False for an image whose coded data is damaged.
};

DecodedJpegs decode_jpegs(const Gpu& gpu, std::span<const Jpeg> jpegs, int side);

}  // namespace pga::gpu
