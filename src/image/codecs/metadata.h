#pragma once

// Parses the metadata that the codec libraries do not expose.

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace pga::image {

inline constexpr std::string_view kExifPrefix{"Exif\0\0", 6};

// Reads an unsigned integer of `size` bytes, at most 4. Returns 0 if it extends past `bytes`.
uint32_t read_uint(std::string_view bytes, size_t offset, size_t size,
                   std::endian order = std::endian::big);

// Returns the orientation, 1 to 8, of an EXIF block with or without kExifPrefix; 1 if it is
// invalid.
int read_exif_orientation(std::string_view exif);

}  // namespace pga::image
