#include "image/codecs/samples.h"

#include <c10/util/Half.h>

#include <cstring>

namespace pga::image {
namespace {

template <class T>
T load_sample(const uint8_t* in, size_t index) {
  T value;
  std::memcpy(&value, in + index * sizeof value, sizeof value);
  return value;
}

}  // namespace

bool SampleType::is_supported() const {
  if (kind == kFloat) return bits == 16 || bits == 32 || bits == 64;
  return (bits >= 1 && bits <= 16) || bits == 32;
}

uint32_t unpack_sample(const uint8_t* in, int bits, size_t index) {
  if (bits == 16) return load_sample<uint16_t>(in, index);
  const size_t start = index * bits;
  in += start / 8;
  return (in[0] << 16 | in[1] << 8 | in[2]) >> (24 - bits - start % 8) & ((1U << bits) - 1);
}

void scale_samples(const uint8_t* in, SampleType type, SampleRun run, uint8_t* out) {
  const auto write = [=](auto get_level) {
    for (size_t i = 0; i < run.count; ++i) {
      out[i * run.out_stride] = static_cast<uint8_t>(get_level(run.first + i * run.in_stride));
    }
  };
  const int bits = type.bits;
  if (type.kind == SampleType::kFloat) {
    write([=](size_t i) {
      return round_to_uint8(255 * (bits == 64 ? static_cast<float>(load_sample<double>(in, i))
                                   : bits == 32
                                       ? load_sample<float>(in, i)
                                       : static_cast<float>(load_sample<c10::Half>(in, i))));
    });
    return;
  }
  // Flipping the sign bit shifts a signed range to start at zero.
  const uint32_t sign_bit = type.kind == SampleType::kSigned ? 1U << (bits - 1) : 0;
  if (bits == 8 && sign_bit == 0 && run.in_stride == 1 && run.out_stride == 1) {
    std::memcpy(out, in + run.first, run.count);
  } else if (bits == 8) {
    write([=](size_t i) { return in[i] ^ sign_bit; });
  } else if (bits == 16) {
    write([=](size_t i) { return ((load_sample<uint16_t>(in, i) ^ sign_bit) + 128) / 257; });
  } else if (bits == 32) {
    write([=](size_t i) { return (load_sample<uint32_t>(in, i) ^ sign_bit) >> 24; });
  } else {
    const uint32_t scale = (255U << 23) / ((1U << bits) - 1);
    write([=](size_t i) {
      return ((unpack_sample(in, bits, i) ^ sign_bit) * scale + (1 << 22)) >> 23;
    });
  }
}

}  // namespace pga::image
