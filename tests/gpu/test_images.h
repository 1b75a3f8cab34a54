#pragma once

#include <ATen/ops/empty.h>

#include <cmath>
#include <random>

#include "image/decode.h"
#include "nn/gpu/jpeg.h"
#include "support/libjpeg_reference.h"

namespace pga::gpu {

// Colored waves with sharp-edged tiles and noise, at about the bit rate of a photograph.
inline std::string make_jpeg(int width, int height, const image::JpegEncoding& encoding = {}) {
  const int channels = encoding.stored == JCS_GRAYSCALE ? 1 : 3;
  std::minstd_rand random(width * height);
  std::vector<uint8_t> samples(static_cast<size_t>(channels) * width * height);
  const int tile = 9 + static_cast<int>(random() % 40);
  const unsigned seed = random();
  for (size_t i = 0; i < samples.size(); ++i) {
    const int x = static_cast<int>(i / channels % width);
    const int y = static_cast<int>(i / channels / width);
    const unsigned level =
        (seed + x / tile * 7919U + y / tile * 104729U + i % channels) * 2654435761U;
    samples[i] = static_cast<uint8_t>(60 + 50 * std::sin((x + 2 * y) / (9.0 + seed % 50)) +
                                      (level >> 25) + static_cast<int>(random() % 12));
  }
  return image::write_jpeg(samples, width, encoding);
}

// Throws unless the kernels support the file.
inline Jpeg parse_jpeg(std::string_view file) {
  const std::optional<Jpeg> jpeg = Jpeg::parse(file);
  TORCH_CHECK(jpeg.has_value(), "the GPU's decoder does not support the JPEG");
  return *jpeg;
}

inline at::Tensor decode_on_cpu(std::string_view file, int side) {
  at::Tensor pixels = at::empty({side, side, 3}, at::kByte);
  image::decode_square(file, side, {pixels.data_ptr<uint8_t>(), pixels.nbytes()});
  return pixels;
}

}  // namespace pga::gpu
