#pragma once

// Partial entropy decoding. A large photo is needed at only one or two pixels per side of an 8 x 8
// block, and those depend on the block's first few coefficients. libjpeg decodes all 64 at any
// scale. This decoder skips the others, several per table lookup, and skips most scans of a
// progressive file.

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "image/codecs/jpeg/jpeg_markers.h"

namespace pga::image {

// The first quantized DCT coefficients, in zigzag order, of each block of one component.
struct JpegCoefficients {
  int coefficient_count;  // Per block.
  int width_in_blocks;    // Including the blocks that pad the last MCU.
  int height_in_blocks;
  std::vector<int16_t> values;
};

// `coefficient_counts` has a value from 1 to 64 for each component. The result is exact, except
// that refinement scans of AC coefficients are skipped. Returns nullopt for damaged or unsupported
// data.
std::optional<std::vector<JpegCoefficients>> read_first_coefficients(
    const JpegStructure& structure, std::span<const int> coefficient_counts);

}  // namespace pga::image
