#pragma once

// Decodes an image file to the input pixels of a backbone.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "image/codecs/jpeg/jpeg_markers.h"

namespace pga::image {

// Stored in each model. Increment it only for a change that moves the features of typical images
// beyond the documented tolerance, because existing models are then rejected.
inline constexpr int kPreprocessingVersion = 1;

// Writes side * side * 3 interleaved sRGB samples to `rgb`: the whole image, upright, composited
// onto white and resized with an antialiased bicubic filter. Deterministic and thread-safe. Throws
// an Error of class 22 for invalid `bytes`, and std::bad_alloc when out of memory.
void decode_square(std::string_view bytes, int side, std::span<uint8_t> rgb);

struct DecodingCost {
  size_t memory = 0;  // An upper estimate of the peak allocation of decoding, in bytes.
  uint64_t pixels = 0;
};

// Reads only the header. Throws like decode_square if it is invalid or exceeds the limits.
DecodingCost estimate_decoding_cost(std::string_view bytes, int side);

struct SequentialJpeg {
  JpegStructure structure;
  int orientation;  // EXIF orientation, 1 to 8.
};

// Returns a value only for a file that all JPEG decoders interpret alike: within the limits, with a
// single sequential scan of 8-bit Huffman-coded YCbCr or grayscale, and in sRGB. Reads only the
// headers.
std::optional<SequentialJpeg> parse_sequential_jpeg(std::string_view bytes) noexcept;

// Disables OpenCV's thread pool and logging for the process. Call it before starting threads.
void disable_opencv_threads();

}  // namespace pga::image
