#pragma once

// Parses the size and layout of a JPEG 2000 file. OpenJPEG cannot do this before admission control,
// because it allocates memory for every tile while it reads the header.

#include <cstddef>
#include <string_view>

namespace pga::image {

struct Jpeg2000Header {
  bool is_jp2;  // False for a raw codestream.
  size_t width;
  size_t height;
  size_t tile_count;
  size_t plane_count;            // Components, plus the channels of a palette.
  unsigned max_reduction_level;  // How often every component's resolution can be halved.
  double max_code_blocks;        // Over all resolutions and components.
  size_t max_profile_bytes;      // An upper bound on the ICC profile's size.
  int orientation;
};

// Throws an Error of class 22 if the header is damaged or exceeds the limits, or a tile is missing.
Jpeg2000Header read_jpeg_2000_header(std::string_view file);

inline constexpr std::string_view kJpeg2000Name = "JPEG 2000";

}  // namespace pga::image
