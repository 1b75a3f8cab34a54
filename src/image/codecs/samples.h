#pragma once

// Converts samples of any bit depth to 8 bits.

#include <array>
#include <cstddef>
#include <cstdint>

namespace pga::image {

struct SampleType {
  enum Kind { kUnsigned, kSigned, kFloat } kind;
  int bits;

  bool is_supported() const;
};

// Returns the sample at `index`, for `bits` <= 16. 16-bit samples are in native byte order; others
// are packed most significant bit first. Reads up to two bytes past the last sample.
uint32_t unpack_sample(const uint8_t* in, int bits, size_t index);

// scale_samples reads `count` samples, every `in_stride`th from `first`, and writes every
// `out_stride`th byte. It maps an integer type's full range, or floats in [0, 1], to [0, 255].
struct SampleRun {
  size_t count;
  size_t first = 0;
  size_t in_stride = 1;
  size_t out_stride = 1;
};
void scale_samples(const uint8_t* in, SampleType type, SampleRun run, uint8_t* out);

// Clamps to [0, 255] and maps NaN to 0. Written so that loops over it are vectorized.
inline uint8_t round_to_uint8(float level) {
  const float biased = level + 0.5F;
  const float positive = biased > 0 ? biased : 0;
  return static_cast<uint8_t>(static_cast<int>(positive < 255 ? positive : 255));
}

// The conversion that JFIF specifies.
inline std::array<uint8_t, 3> ycbcr_to_rgb(uint8_t y, uint8_t cb, uint8_t cr) {
  const float luma = y;
  const auto blue_difference = static_cast<float>(cb - 128);
  const auto red_difference = static_cast<float>(cr - 128);
  return {round_to_uint8(luma + 1.402F * red_difference),
          round_to_uint8(luma - 0.344136F * blue_difference - 0.714136F * red_difference),
          round_to_uint8(luma + 1.772F * blue_difference)};
}

}  // namespace pga::image
